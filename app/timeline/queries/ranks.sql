-- One row per rank that was loaded, the most telling first: the worst culprits, the ranks that are longest on
-- the critical path, one of each stage, and then the others.
WITH on_path AS (
    SELECT rank, sum(duration_ns) AS path_ns FROM of_run('critical_path') GROUP BY rank
),

ranked AS (
    SELECT
        rank, host, offset_ns, kernels,
        is_culprit(cause) AND row_number() OVER (ORDER BY is_culprit(cause) DESC, delay_ns DESC, rank) <= 3 AS is_worst,
        path_ns > 0 AND row_number() OVER (ORDER BY path_ns DESC, rank) <= 2 AS is_on_path,
        row_number() OVER (PARTITION BY stage ORDER BY is_culprit(cause), kernels = 0, rank) AS place_in_stage,
        delay_ns, path_ns
    FROM of_run('captures')
    LEFT JOIN (SELECT rank, offset_ns FROM of_run('clock_offsets')) USING (rank)
    LEFT JOIN (SELECT rank, stage, cause, delay_ns FROM of_run('stragglers')) USING (rank)
    LEFT JOIN on_path USING (rank)
    WHERE status != 'failed'
)

SELECT rank, host, offset_ns
FROM ranked
ORDER BY if(is_worst, delay_ns, NULL) DESC, if(is_on_path, path_ns, NULL) DESC, kernels = 0, place_in_stage, rank
