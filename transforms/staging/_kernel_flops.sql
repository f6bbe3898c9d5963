-- One row per compute kernel within a step, with its FLOPs if its op type has a formula.
-- Each formula is worked out once per distinct op type and shapes.
CREATE VIEW _kernel_flops AS
WITH signatures AS (
    SELECT DISTINCT
        op_type, input_shapes, output_shapes, input_formats, output_formats, input_data_types
    FROM kernel_details
    WHERE is_matmul(op_type) OR is_attention(op_type)
),

parsed AS (
    SELECT
        *,
        parse_shapes(input_shapes) AS inputs,
        parse_shapes(output_shapes) AS outputs,
        -- A matrix fills the last two dimensions, or the last four when it is tiled.
        [if(format = 'FRACTAL_NZ', 4, 2) FOR format IN string_split(input_formats, ';')] AS tiling,
        if(starts_with(output_formats, 'FRACTAL_NZ'), 4, 2) AS output_tiling,
        -- Attention keeps softmax statistics of shape (batch, heads, query length, 8).
        [shape[3] FOR shape IN outputs || inputs[4:] IF len(shape) = 4 AND shape[4] = 8][1]
            AS query_length,
        list_position(inputs[1], query_length) AS length_axis,
        inputs[2][length_axis] AS key_length
    FROM signatures
),

formulas AS (
    SELECT
        op_type, input_shapes, output_shapes, input_formats, output_formats, input_data_types,
        -- The sizes of the three matrices multiply to (M N K)^2, however they are transposed.
        CASE WHEN is_matmul(op_type) AND least(len(inputs[1]), len(inputs[2]), len(outputs[1])) >= 2 THEN
            2 * sqrt(
                elements(inputs[1][-coalesce(tiling[1], 2):])
                * elements(inputs[2][-coalesce(tiling[2], 2):])
                * elements(outputs[1][-output_tiling:])
            )
            * CASE
                WHEN starts_with(op_type, 'Grouped') THEN 1  -- the groups share the rows
                ELSE elements(outputs[1]) / nullif(elements(outputs[1][-output_tiling:]), 0)
            END
        END AS matmul_flops,
        CASE WHEN op_type IN ('FlashAttentionScore', 'FlashAttentionScoreGrad') THEN
            2 * key_length * elements(inputs[1])
            * (1 + elements(inputs[3]) / nullif(elements(inputs[2]), 0))
            * if(key_length = query_length AND regexp_matches(input_data_types, 'BOOL|UINT8'), 0.5, 1)
            * if(ends_with(op_type, 'Grad'), 2.5, 1)
        END AS attention_flops,
        if(starts_with(input_data_types, 'INT8'), 2, 1) AS peak_factor
    FROM parsed
)

SELECT
    kernel.capture, step, start_ns, duration_ns,
    kernel.input_shapes IS NOT NULL AND kernel.output_shapes IS NOT NULL AS has_shapes,
    matmul_flops, attention_flops, peak_factor
FROM kernel_details AS kernel
LEFT JOIN formulas
    ON kernel.op_type = formulas.op_type
    AND kernel.input_shapes = formulas.input_shapes
    AND kernel.output_shapes = formulas.output_shapes
    AND kernel.input_formats IS NOT DISTINCT FROM formulas.input_formats
    AND kernel.output_formats IS NOT DISTINCT FROM formulas.output_formats
    AND kernel.input_data_types IS NOT DISTINCT FROM formulas.input_data_types
WHERE kind = 'compute' AND step IS NOT NULL AND duration_ns IS NOT NULL
