-- One row per signature of a matrix product, with its FLOPs.
CREATE VIEW _matmul_flops AS
WITH products AS (
    SELECT
        *,
        -- A matrix fills the last two dimensions, or the last four when it is tiled.
        [if(format = 'FRACTAL_NZ', 4, 2) FOR format IN formats] AS tiling,
        if(starts_with(output_formats, 'FRACTAL_NZ'), 4, 2) AS output_tiling,
        if(regexp_matches(op_type, '^aten::_?b?add'), inputs[2:], inputs) AS factors
    FROM _signatures
    WHERE family = 'matmul' OR family = 'fused_communication' AND op_type ILIKE '%matmul%'
)

SELECT signature, 2 * CASE
    WHEN least(len(factors[1]), len(factors[2])) < 2 THEN NULL
    WHEN starts_with(op_type, 'aten::') THEN elements(factors[1]) * factors[2][-1]
    -- A gather makes the output larger than the inputs imply, and a scatter makes it smaller.
    WHEN family = 'fused_communication' THEN greatest(
        elements(inputs[1]) * elements(inputs[2]) / nullif(inputs[1][-1], 0),
        inputs[1][-1] * elements(outputs[1])
    )
    -- Each row meets one expert's weights. A fused activation may have changed the output's shape.
    WHEN regexp_matches(op_type, 'Swiglu|Routing') THEN inputs[1][1] * elements(inputs[2][2:])
    WHEN len(outputs[1]) < 2 THEN NULL
    WHEN op_type = 'TransposeBatchMatMul' THEN elements(inputs[1]) * inputs[2][-1]
    -- Quantised weights may be packed several to an element, so their shape does not count.
    WHEN regexp_matches(op_type, 'Quant') AND coalesce(tiling[1], 2) = 2
        THEN elements(outputs[1]) * elements(inputs[1][-2:]) / nullif(outputs[1][-2], 0)
    -- The sizes of the three matrices multiply to (M N K)^2, however they are transposed.
    ELSE sqrt(
        elements(inputs[1][-coalesce(tiling[1], 2):])
        * elements(inputs[2][-coalesce(tiling[2], 2):])
        * elements(outputs[1][-output_tiling:])
    ) * CASE
        WHEN starts_with(op_type, 'Grouped') THEN 1  -- the groups share the rows
        ELSE elements(outputs[1]) / nullif(elements(outputs[1][-output_tiling:]), 0)
    END
END AS flops
FROM products
