-- One row per group of ranks with one cause that is worth a finding.
-- Kernels that are steadily slow always are. Any other delay must hold the job up, now or once the
-- other imbalances are fixed. `hosts` names the hosts if the group is all of their ranks.
CREATE TABLE _straggler_groups AS
WITH members AS (
    SELECT run, fix, cause, pattern, rank, sum(excess_ns) AS delay_ns, list(step) AS steps
    FROM _suspects
    GROUP BY ALL

    UNION ALL

    SELECT run, 'absent ranks', first(cause) OVER worst_first, 'steady', rank, wait_ns, NULL
    FROM _late_absentees
    WINDOW worst_first AS (PARTITION BY run ORDER BY wait_ns DESC, rank)
),

hosted AS (
    SELECT
        run, rank,
        coalesce(host, host_id) AS host,
        count(*) OVER (PARTITION BY run, coalesce(host_id, host)) AS host_ranks,
        count(*) OVER (PARTITION BY run) AS run_ranks,
        coalesce(host_id, host) AS host_id
    FROM captures
    WHERE status != 'failed'
),

grouped AS (
    SELECT
        run, fix, cause, pattern,
        nullif(arg_max(rank, (delay_ns, -rank)), -1) AS rank,
        list(rank ORDER BY rank) FILTER (rank >= 0) AS ranks,
        list(delay_ns ORDER BY rank) FILTER (rank >= 0) AS delays_ns,
        list_sort(list_distinct(flatten(list(steps)))) AS bad_steps,
        sum(delay_ns) / sum(len(steps)) AS excess_ns,
        if(fix = 'absent ranks' OR pattern != 'steady', NULL, max(delay_ns)) AS steady_ns,
        CASE
            WHEN fix = 'absent ranks' THEN sum(delay_ns)
            ELSE coalesce(steady_ns, excess_ns * len(bad_steps))
        END AS estimate_ns,
        CASE WHEN bool_and(is_whole_host) THEN list_sort(list(DISTINCT host)) END AS hosts
    FROM (
        SELECT
            *,
            coalesce(host IS NOT NULL AND host_ranks BETWEEN 2 AND run_ranks - 1
                AND count(*) OVER (PARTITION BY run, fix, host_id) = host_ranks, false) AS is_whole_host
        FROM members
        LEFT JOIN hosted USING (run, rank)
    )
    GROUP BY run, fix, cause, pattern
)

SELECT grouped.* EXCLUDE (steady_ns), steps AS run_steps
FROM grouped
JOIN runs USING (run)
LEFT JOIN _savings USING (run, fix)
WHERE saving_ns IS NULL OR fix = 'absent ranks' OR (cause, pattern) = ('compute', 'steady')
    OR 4 * if(cause = 'unexplained', saving_ns, greatest(saving_ns, later_ns)) >= estimate_ns / steps
