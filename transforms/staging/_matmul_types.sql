-- One row per op type that is a matrix multiplication. Asking `is_matmul` of every kernel is slow.
CREATE TABLE _matmul_types AS
WITH op_types AS MATERIALIZED (SELECT DISTINCT op_type FROM kernel_details)

FROM op_types WHERE is_matmul(op_type)
