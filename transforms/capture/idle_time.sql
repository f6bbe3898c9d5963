-- idle_time: one row per step and cause. The vendor's figures give free time but no gaps.
SELECT
    capture, step, cause,
    count(*) AS gaps,
    sum(duration_ns) AS total_ns,
    arg_max(event, (duration_ns, start_ns)) AS longest_event
FROM idle_gaps
SEMI JOIN (SELECT capture, step FROM step_breakdown WHERE source = 'kernels') USING (capture, step)
GROUP BY ALL

UNION ALL

SELECT capture, step, 'unexplained', NULL, free_ns, NULL
FROM step_breakdown
WHERE source = 'vendor' AND free_ns > 0
