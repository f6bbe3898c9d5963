-- title: Some matmuls use the cube cores poorly
-- needs: kernel_details.input_shapes, kernel_details.aic_mac_ratio
-- replay: shortens computing
-- vendors: ascend
-- advice: Pad inner axes, such as the hidden and vocabulary sizes, to a multiple of 256. Where they
--   are aligned already, use a larger micro-batch or less tensor parallelism.
WITH shapes AS (
    SELECT
        capture, op_type, input_shapes, output_shapes, input_formats, input_data_types,
        count(*) AS calls,
        sum(duration_ns) AS total_ns,
        sum(excess_ns) AS lost_ns,
        list(span) FILTER (span IS NOT NULL) AS own_spans,
        as_longest_place(module, source_line, duration_ns) AS place,
        round(weighted_avg(aic_mac_ratio, duration_ns), 6) AS mac,
        round(weighted_avg(aic_mte2_ratio, duration_ns), 6) AS mte2
    FROM _rated_kernels()
    SEMI JOIN _matmul_types USING (op_type)
    WHERE input_shapes IS NOT NULL AND NOT impossible_counters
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
            WHEN mac >= 0.8 THEN NULL
            WHEN inner_axes[1] % 256 != 0 OR inner_axes[2] % 256 != 0
                THEN 'an inner axis is no multiple of 256'
            WHEN mte2 < 0.95
                THEN format('multiplying {}, loading {}', as_percent(mac), as_percent(mte2))
        END AS flaw
    FROM parsed
)

SELECT
    capture,
    sum(lost_ns) AS cost_ns,
    flatten(list(own_spans)) AS spans,
    top_items(
        format(
            '{} [{}]{} took {}{} ({})',
            op_type, input_shapes, place, as_ms(total_ns), as_attainable(total_ns, lost_ns), flaw
        ),
        coalesce(lost_ns, total_ns)
    ) || '.' AS evidence
FROM judged
WHERE flaw IS NOT NULL AND moved_bytes >= 100 * 2 ** 20 AND _is_far_off(total_ns, lost_ns)
GROUP BY capture
