-- Whether the op type is an attention of inference. The lengths of its sequences are in no shape.
CREATE MACRO _is_serving_attention(op_type) AS coalesce(regexp_matches(
    op_type, '(FusedInfer|Paged|MultiLatent|(Incre|Prompt|Unpad)Flash|^Self)Attention|(paged|unified)_att'
), false)
