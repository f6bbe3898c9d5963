-- Whether the op type is a fused attention, of training or of serving.
CREATE MACRO is_attention(op_type) AS _op_family(op_type) = 'attention'
