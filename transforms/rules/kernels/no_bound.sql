-- title: Some kernels keep no part of the core busy
-- needs: kernel_details.aic_mac_ratio
-- vendors: ascend
-- advice: No pipe of these kernels is over 80% busy, so they wait rather than work. Give them
--   larger or aligned inputs, or fuse them with their neighbours.
WITH op_types AS (
    SELECT capture, coalesce(op_type, name) AS label, count(*) AS calls, sum(duration_ns) AS total_ns
    FROM kernel_details
    WHERE NOT impossible_counters AND op_class != 'fused_communication'  -- those wait for peers
    AND duration_ns > 20_000 AND greatest(
        aic_mac_ratio, aic_scalar_ratio, aic_mte1_ratio, aic_mte2_ratio, aic_fixpipe_ratio,
        aiv_vec_ratio, aiv_scalar_ratio, aiv_mte2_ratio, aiv_mte3_ratio
    ) BETWEEN 1e-9 AND 0.8  -- all zeros means that nothing was counted
    GROUP BY ALL
)

SELECT
    capture,
    top_items(
        format('{} took {} in {}', label, as_ms(total_ns), as_count(calls, 'such call')), total_ns
    ) || '.' AS evidence
FROM op_types
GROUP BY capture
