-- title: Some vector kernels neither compute nor move data at full speed
-- needs: kernel_details.aiv_vec_ratio
-- replay: shortens computing
-- vendors: ascend
-- advice: Look for small or strided inputs, and for broadcasts along the last axis. Make the
--   inputs contiguous, batch the small calls, or use a fused op.
WITH op_types AS (
    SELECT
        capture,
        coalesce(op_type, name) AS label,
        task_type IN ('AI_VECTOR_CORE', 'MIX_AIV') AS on_vector_cores,
        sum(duration_ns) AS total_ns,
        sum(excess_ns) AS lost_ns,
        list(span) FILTER (span IS NOT NULL) AS own_spans,
        as_longest_place(module, source_line, duration_ns) AS place,
        round(weighted_avg(aiv_vec_ratio, duration_ns), 6) AS vec,
        round(weighted_avg(aiv_mte2_ratio, duration_ns), 6) AS mte2,
        round(weighted_avg(aiv_mte3_ratio, duration_ns), 6) AS mte3
    FROM _rated_kernels()
    WHERE NOT impossible_counters
    GROUP BY capture, label, on_vector_cores
    QUALIFY total_ns * 100 >= sum(total_ns) OVER (PARTITION BY capture) OR total_ns >= 1e9
)

SELECT
    capture,
    sum(lost_ns) AS cost_ns,
    flatten(list(own_spans)) AS spans,
    top_items(format(
        '{}{} took {}{} (computing {}, loading {}, storing {})',
        label, place, as_ms(total_ns), as_attainable(total_ns, lost_ns),
        as_percent(vec), as_percent(mte2), as_percent(mte3)
    ), total_ns) || '.' AS evidence
FROM op_types
WHERE on_vector_cores AND round(vec + mte2 + mte3, 6) < 0.9 AND greatest(vec, mte2, mte3) < 0.7
    AND _is_far_off(total_ns, lost_ns)
GROUP BY capture
