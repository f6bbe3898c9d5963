-- `matmul`, `attention`, `fused_communication` or `other`; NULL where the op type is NULL.
-- On a GPU, the op type is a framework op, or else the kernel's own name.
CREATE MACRO _op_family(op_type) AS CASE
    WHEN regexp_matches(op_type, '^((Grouped|(Weight)?Quant|Transpose)?(Batch)?Mat[Mm]ul(SwigluQuant|FinalizeRouting|Add)?|Gemm)(V\d+)?$')
        THEN 'matmul'
    WHEN regexp_matches(
        op_type,
        '(Flash|FusedInfer|Paged|MultiLatent|^Self)Attention'
        '|(flash|efficient|cudnn|paged|unified)_att(ention|n)|flash_(fwd|bwd)|attn_(fwd|bwd)|fmha'
    ) THEN 'attention'
    WHEN regexp_matches(
        op_type,
        '(?i)^(MoeDistribute(Dispatch|Combine)|DispatchFFNCombine|DispatchGmmCombine|DistributeBarrier'
        '|\w*Matmul\w*(AllReduce|ReduceScatter|All?toAll)|(AllGather|All?toAll)\w*Matmul'
        '|deep_ep::|_C_custom_ar::|.*cross_device_reduce)'
    ) THEN 'fused_communication'
    WHEN regexp_matches(op_type, '^aten::_?(add|badd|scaled_|int_|grouped_)?b?mm|gemm|^_?matmul_|^Cijk_|^nvjet')
        AND NOT regexp_matches(op_type, 'conv|fprop|[dw]grad|fbgemm') THEN 'matmul'
    WHEN op_type IS NOT NULL THEN 'other'
END
