-- One row per signature: the arithmetic that it does, if a formula is known, and the bytes it touches.
CREATE VIEW _kernel_costs AS
SELECT
    signature,
    CASE WHEN isfinite(flops) THEN flops END AS flops,
    try_cast(
        coalesce(_tensor_bytes(inputs, input_data_types), 0) + coalesce(_tensor_bytes(outputs, output_data_types), 0)
        AS BIGINT
    ) AS tensor_bytes
FROM _signatures
LEFT JOIN (FROM _matmul_flops UNION ALL FROM _attention_flops UNION ALL FROM _convolution_flops)
    USING (signature)
