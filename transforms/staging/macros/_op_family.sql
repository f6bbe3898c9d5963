-- `matmul`, `attention` or `other`; NULL where the op type is NULL.
CREATE MACRO _op_family(op_type) AS CASE
    WHEN regexp_matches(op_type, '^((Grouped|(Weight)?Quant)?(Batch)?Mat[Mm]ul|Gemm)(V\d+)?$')
        THEN 'matmul'
    WHEN regexp_matches(op_type, '^FlashAttentionScore(Grad)?$') THEN 'attention'
    WHEN op_type IS NOT NULL THEN 'other'
END
