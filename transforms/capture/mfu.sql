-- mfu: one row per step that has kernels with shapes, or ranges that state their FLOPs.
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
        CASE WHEN is_attention(op_type) THEN
            2 * key_length * elements(inputs[1])
            * (1 + elements(inputs[3]) / nullif(elements(inputs[2]), 0))
            * if(key_length = query_length AND regexp_matches(input_data_types, 'BOOL|UINT8'), 0.5, 1)
            * if(ends_with(op_type, 'Grad'), 2.5, 1)
        END AS attention_flops,
        if(starts_with(input_data_types, 'INT8'), 2, 1) AS peak_factor
    FROM parsed
),

kernels AS (
    SELECT
        kernel.capture,
        step,
        start_ns,
        duration_ns,
        kernel.input_shapes IS NOT NULL AS has_shapes,
        matmul_flops,
        attention_flops,
        peak_factor
    FROM kernel_details AS kernel
    LEFT JOIN formulas
        ON kernel.op_type = formulas.op_type
        AND kernel.input_shapes = formulas.input_shapes
        AND kernel.output_shapes = formulas.output_shapes
        AND kernel.input_formats IS NOT DISTINCT FROM formulas.input_formats
        AND kernel.output_formats IS NOT DISTINCT FROM formulas.output_formats
        AND kernel.input_data_types IS NOT DISTINCT FROM formulas.input_data_types
    WHERE kind = 'compute' AND step IS NOT NULL AND duration_ns IS NOT NULL
),

ranges AS (
    SELECT
        capture,
        try_cast(split_part(message, '-', 1) AS DOUBLE) AS flops,
        min(tasks.start_ns) AS start_ns,
        max(tasks.end_ns) AS end_ns
    FROM markers
    JOIN tasks USING (capture, connection_id)
    WHERE domain = 'mfu_flops'
    GROUP BY capture, connection_id, message
),

-- A range counts only if shapes have not already counted one of its kernels.
stated_ranges AS (
    SELECT ranges.capture, min(step) AS step, ranges.flops, sum(duration_ns) AS duration_ns
    FROM (SELECT * FROM kernels SEMI JOIN ranges USING (capture)) AS kernel
    ASOF JOIN ranges ON kernel.capture = ranges.capture AND kernel.start_ns >= ranges.start_ns
    WHERE kernel.start_ns < ranges.end_ns AND ranges.flops > 0
    GROUP BY ranges.capture, ranges.start_ns, ranges.flops
    HAVING count(coalesce(matmul_flops, attention_flops)) = 0
),

stated AS (
    SELECT capture, step, sum(flops) AS stated_flops, sum(duration_ns) AS stated_ns
    FROM stated_ranges
    GROUP BY ALL
),

per_step AS (
    SELECT
        capture,
        step,
        bool_or(has_shapes) AS has_shapes,
        coalesce(sum(matmul_flops), 0) AS matmul_flops,
        coalesce(sum(attention_flops), 0) AS attention_flops,
        sum(matmul_flops / peak_factor) AS matmul_load,
        sum(duration_ns) FILTER (matmul_flops IS NOT NULL) AS matmul_ns,
        sum(duration_ns) FILTER (coalesce(matmul_flops, attention_flops) IS NOT NULL) AS covered_ns,
        sum(duration_ns) AS kernel_ns
    FROM kernels
    GROUP BY ALL
)

SELECT
    per_step.*,
    matmul_flops + attention_flops + coalesce(stated_flops, 0) AS flops,
    matmul_load / nullif(matmul_ns * peak_tflops * 1000, 0) AS matmul_mfu,
    (flops - matmul_flops + coalesce(matmul_load, 0)) / nullif(step_ns * peak_tflops * 1000, 0)
        AS step_mfu,
    (coalesce(covered_ns, 0) + coalesce(stated_ns, 0)) / nullif(kernel_ns, 0) AS covered_share
FROM per_step
JOIN hardware USING (capture)
LEFT JOIN stated USING (capture, step)
LEFT JOIN step_breakdown USING (capture, step)
WHERE has_shapes OR stated_flops IS NOT NULL
