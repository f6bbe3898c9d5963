-- `matmul`, `attention`, `fused_communication` or `other`; NULL where the op type is NULL.
CREATE MACRO _op_family(op_type) AS CASE
    WHEN regexp_matches(op_type, '^((Grouped|(Weight)?Quant)?(Batch)?Mat[Mm]ul|Gemm)(V\d+)?$')
        THEN 'matmul'
    WHEN regexp_matches(op_type, '^\w*((Flash|FusedInfer|Paged|MultiLatent)Attention)')
        THEN 'attention'
    WHEN regexp_matches(
        op_type,
        '(?i)^(MoeDistribute(Dispatch|Combine)|DispatchFFNCombine|DispatchGmmCombine|DistributeBarrier'
        '|\w*Matmul\w*(AllReduce|ReduceScatter|All?toAll)|(AllGather|All?toAll)\w*Matmul)'
    ) THEN 'fused_communication'
    WHEN op_type IS NOT NULL THEN 'other'
END
