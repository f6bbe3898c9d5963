-- Whether the op type is a matrix multiplication.
CREATE MACRO is_matmul(op_type) AS _op_family(op_type) = 'matmul'
