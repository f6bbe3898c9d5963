-- title: Attention kernels use the cores poorly
-- needs: kernel_details.input_shapes, kernel_details.aic_mte2_ratio
-- replay: shortens computing
-- vendors: ascend
WITH shapes AS (
    SELECT
        capture, op_type, input_shapes, output_shapes,
        sum(duration_ns) AS total_ns,
        sum(excess_ns) AS lost_ns,
        list(span) FILTER (span IS NOT NULL) AS own_spans,
        as_longest_place(module, source_line, duration_ns) AS place,
        round(weighted_avg(aic_mte2_ratio, duration_ns), 6) AS mte2,
        round(weighted_avg(
            if(ends_with(op_type, 'Grad'), aic_fixpipe_ratio, aiv_vec_ratio), duration_ns
        ), 6) AS main_pipe
    FROM _rated_kernels()
    WHERE starts_with(op_type, 'FlashAttentionScore') AND NOT impossible_counters
    GROUP BY ALL
),

-- The shapes do not name their layout, but the softmax statistics are always
-- (batch, heads, sequence, 8), or (tokens, heads, 8) for packed sequences.
parsed AS (
    SELECT
        *,
        parse_shapes(split_part(input_shapes, ';', 1))[1] AS query,
        parse_shapes(regexp_extract(
            concat_ws(';', output_shapes, input_shapes), '(\d+(,\d+){1,2},8)(;|$)', 1
        ))[1] AS softmax
    FROM shapes
),

sized AS (
    SELECT
        *,
        coalesce(try_cast(8 * elements(query) / elements(softmax) AS BIGINT), query[4]) AS head_size
    FROM parsed
),

judged AS MATERIALIZED (  -- otherwise the filter below makes DuckDB plan each expression twice
    SELECT
        *,
        CASE
            WHEN head_size % 128 != 0 THEN format('head size {}', head_size)
            WHEN len(softmax) = 4 AND softmax[3] % 128 != 0 THEN format('sequence {}', softmax[3])
            WHEN mte2 < 0.8 AND main_pipe < 0.75
                THEN format('loading {}, main pipe {}', as_percent(mte2), as_percent(main_pipe))
        END AS flaw
    FROM sized
)

SELECT
    capture,
    sum(lost_ns) AS cost_ns,
    flatten(list(own_spans)) AS spans,
    top_items(
        format('{}{} took {}{} ({})', op_type, place, as_ms(total_ns), as_attainable(total_ns, lost_ns), flaw),
        coalesce(lost_ns, total_ns)
    ) || '.' AS evidence,
    if(
        bool_and(starts_with(flaw, 'loading')),
        'Pass a sparse_mode instead of a full mask, or give each call a larger batch.',
        'Make the head size and the sequence length multiples of 128.'
    ) AS advice
FROM judged
WHERE flaw IS NOT NULL AND _is_far_off(total_ns, lost_ns)
GROUP BY capture
