-- One row per op type that is a matrix multiplication. Asking `is_matmul` of every kernel is slow.
CREATE TABLE _matmul_types AS
SELECT op_type FROM kernel_details GROUP BY op_type HAVING is_matmul(any_value(op_type))
