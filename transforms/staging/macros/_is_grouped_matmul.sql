-- Whether a kernel multiplies the tokens of several experts at once.
CREATE MACRO _is_grouped_matmul(op_type) AS
    coalesce(regexp_matches(op_type, '(?i)grouped_?(matmul|gemm|mm)|fused_moe'), false)
