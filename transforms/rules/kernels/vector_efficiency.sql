-- title: Some vector kernels neither compute nor move data at full speed
-- needs: kernel_details.aiv_vec_ratio
-- vendors: ascend
-- advice: Look for small or strided inputs, and for broadcasts along the last axis. Make the
--   inputs contiguous, batch the small calls, or use a fused op.
WITH op_types AS (
    SELECT
        capture,
        coalesce(op_type, name) AS label,
        task_type IN ('AI_VECTOR_CORE', 'MIX_AIV') AS on_vector_cores,
        sum(duration_ns) AS total_ns,
        round(weighted_avg(aiv_vec_ratio, duration_ns), 6) AS vec,
        round(weighted_avg(aiv_mte2_ratio, duration_ns), 6) AS mte2,
        round(weighted_avg(aiv_mte3_ratio, duration_ns), 6) AS mte3
    FROM kernel_details
    WHERE kind = 'compute' AND op_class != 'fused_communication' AND NOT impossible_counters
    GROUP BY capture, label, on_vector_cores
    QUALIFY total_ns * 100 >= sum(total_ns) OVER (PARTITION BY capture) OR total_ns >= 1e9
)

SELECT
    capture,
    top_items(format(
        '{} took {} (computing {}, loading {}, storing {})',
        label, as_ms(total_ns), as_percent(vec), as_percent(mte2), as_percent(mte3)
    ), total_ns) || '.' AS evidence
FROM op_types
WHERE on_vector_cores AND round(vec + mte2 + mte3, 6) < 0.9 AND greatest(vec, mte2, mte3) < 0.7
GROUP BY capture
