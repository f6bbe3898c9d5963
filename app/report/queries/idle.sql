-- One row per cause of idle time, in the mean step of the ranks that have kernels.
WITH counted_steps AS (
    SELECT rank, count(*) AS steps
    FROM of_run('step_breakdown')
    WHERE source = 'kernels' AND complete
    GROUP BY ALL
),

per_rank AS (
    SELECT rank, cause, sum(total_ns) AS total_ns, arg_max(longest_event, total_ns) AS event
    FROM of_run('idle_time')
    SEMI JOIN (FROM of_run('step_breakdown') WHERE complete) USING (capture, step)
    GROUP BY ALL
)

SELECT
    cause,
    sum(total_ns) / (SELECT sum(steps) FROM counted_steps) AS mean_ns,
    max(total_ns / steps) AS worst_ns,
    arg_max(rank, (total_ns / steps, -rank)) AS worst_rank,
    arg_max(event, (total_ns / steps, -rank)) AS event
FROM per_rank
JOIN counted_steps USING (rank)
GROUP BY cause
HAVING worst_ns > 0
ORDER BY mean_ns DESC, cause
