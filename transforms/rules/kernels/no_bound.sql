-- title: Some kernels keep no part of the core busy
-- needs: kernel_details.aic_mac_ratio
-- replay: shortens computing
-- vendors: ascend
-- advice: No pipe of these kernels is over 80% busy, so they wait rather than work. Give them
--   larger or aligned inputs, or fuse them with their neighbours.
WITH op_types AS (
    SELECT
        capture,
        coalesce(op_type, name) AS label,
        count(*) AS calls,
        sum(excess_ns) AS lost_ns,
        list(span) FILTER (span IS NOT NULL) AS own_spans,
        as_longest_place(module, source_line, duration_ns) AS place,
        sum(duration_ns) AS total_ns
    FROM _rated_kernels()
    WHERE NOT impossible_counters AND op_class = 'other'  -- matmuls and attention have rules of their own
    AND duration_ns > 20_000 AND greatest(
        aic_mac_ratio, aic_scalar_ratio, aic_mte1_ratio, aic_mte2_ratio, aic_fixpipe_ratio,
        aiv_vec_ratio, aiv_scalar_ratio, aiv_mte2_ratio, aiv_mte3_ratio
    ) BETWEEN 1e-9 AND 0.8  -- all zeros means that nothing was counted
    GROUP BY ALL
)

SELECT
    capture,
    sum(lost_ns) AS cost_ns,
    flatten(list(own_spans)) AS spans,
    top_items(
        format(
            '{}{} took {}{} in {}',
            label, place, as_ms(total_ns), as_attainable(total_ns, lost_ns), as_count(calls, 'such call')
        ),
        coalesce(lost_ns, total_ns)
    ) || '.' AS evidence
FROM op_types
WHERE _is_far_off(total_ns, lost_ns)
GROUP BY capture
