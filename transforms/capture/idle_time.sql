-- idle_time: one row per step and cause. The vendor's figures give idle time but no gaps.
SELECT
    capture, step, cause,
    count(*) AS gaps,
    sum(duration_ns) AS total_ns,
    arg_max(event, (duration_ns, start_ns)) AS longest_event,
    sum(if(part = 'free', duration_ns, 0)) AS free_ns
FROM idle_gaps
SEMI JOIN (SELECT capture, step FROM step_breakdown WHERE source = 'kernels') USING (capture, step)
GROUP BY ALL

UNION ALL

SELECT
    capture, step, 'unexplained', NULL,
    free_ns + greatest(0, preparing_ns) + greatest(0, tail_ns) AS total_ns,
    NULL, free_ns
FROM step_breakdown
WHERE source = 'vendor' AND total_ns > 0
