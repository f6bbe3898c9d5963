-- Whether the op type is a fused attention.
CREATE MACRO is_attention(op_type) AS _op_family(op_type) = 'attention'
