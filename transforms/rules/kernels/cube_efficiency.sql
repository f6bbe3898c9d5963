-- title: Some matmuls use the cube cores poorly
-- needs: kernel_details.input_shapes, kernel_details.aic_mac_ratio
-- vendors: ascend
-- advice: Pad inner axes, such as the hidden and vocabulary sizes, to a multiple of 256. Where they
--   are aligned already, use a larger micro-batch or less tensor parallelism.
WITH shapes AS (
    SELECT
        capture, op_type, input_shapes, output_shapes, input_formats, input_data_types,
        count(*) AS calls,
        sum(duration_ns) AS total_ns,
        round(weighted_avg(aic_mac_ratio, duration_ns), 6) AS mac,
        round(weighted_avg(aic_mte2_ratio, duration_ns), 6) AS mte2
    FROM kernel_details
    WHERE is_matmul(op_type) AND input_shapes IS NOT NULL AND NOT impossible_counters
    GROUP BY ALL
),

parsed AS (
    SELECT
        *,
        parse_shapes(concat_ws(';', input_shapes, output_shapes)) AS tensors,
        string_split(input_formats, ';') AS formats
    FROM shapes
),

judged AS (
    SELECT
        *,
        -- A tiled matrix splits its inner axis over the first and the last of four dimensions.
        [
            tensors[i][-1]::DOUBLE * if(formats[i] = 'FRACTAL_NZ', tensors[i][-4], 1) FOR i IN [1, 2]
        ] AS inner_axes,
        calls * coalesce(element_bytes(split_part(input_data_types, ';', 1)), 2)
            * list_sum([elements(shape) FOR shape IN tensors]) AS moved_bytes,
        CASE
            WHEN inner_axes[1] % 256 != 0 OR inner_axes[2] % 256 != 0
                THEN 'an inner axis is no multiple of 256'
            WHEN mac < 0.8 AND mte2 < 0.95
                THEN format('multiplying {}, loading {}', as_percent(mac), as_percent(mte2))
        END AS flaw
    FROM parsed
)

SELECT
    capture,
    top_items(
        format('{} [{}] took {} ({})', op_type, input_shapes, as_ms(total_ns), flaw), total_ns
    ) || '.' AS evidence
FROM judged
WHERE flaw IS NOT NULL AND moved_bytes >= 100 * 2 ** 20
GROUP BY capture
