-- One row per name and type of a communication op. Its number is negative, unlike a kernel's.
CREATE TABLE _distinct_ops AS
SELECT *, -row_number() OVER () AS description FROM (SELECT DISTINCT name, op_type FROM _communication_ops)
