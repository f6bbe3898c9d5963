-- runs: one row per run of a job.
WITH members AS (
    SELECT
        job, run,
        min(start_ns) AS start_ns,
        max(end_ns) AS end_ns,
        count(*) FILTER (status != 'failed') AS ranks_loaded,
        greatest(count(*), max(world_size), max(rank + 1) FILTER (rank_source = 'rank_id')) AS ranks,
        max(world_size) IS NOT NULL AS has_world_size,
        coalesce(max(complete_steps), 0) AS steps
    FROM captures
    LEFT JOIN (SELECT capture, complete_steps FROM _extents) USING (capture)
    WHERE run IS NOT NULL
    GROUP BY ALL
),

in_groups AS (
    SELECT run, max(greatest(position, rank)) + 1 AS ranks FROM _group_members GROUP BY ALL
),

step_means AS (
    SELECT
        run,
        avg(step_ns) AS step_ns,
        avg(coalesce(preparing_ns, 0)) AS preparing_ns,
        avg(computing_ns) AS computing_ns,
        avg(exposed_communication_ns) AS exposed_communication_ns,
        avg(free_ns) AS free_ns,
        avg(coalesce(tail_ns, 0)) AS tail_ns
    FROM step_breakdown
    JOIN captures USING (capture)
    WHERE complete
    GROUP BY ALL
),

utilisation AS (
    SELECT
        run,
        round(weighted_avg(matmul_mfu, matmul_ns), 9) AS matmul_mfu,
        round(avg(step_mfu), 9) AS step_mfu
    FROM mfu
    ANTI JOIN _incomplete_steps USING (capture, step)
    JOIN captures USING (capture)
    GROUP BY ALL
)

SELECT
    * EXCLUDE (ranks),
    greatest(members.ranks, in_groups.ranks) AS ranks_expected,
    NOT has_world_size AND run IN (SELECT run FROM communication_groups WHERE complete IS NULL)
        AS may_have_more_ranks,
    step_ns / nullif(lag(step_ns IGNORE NULLS) OVER (PARTITION BY job ORDER BY start_ns, run), 0) - 1
        AS step_change
FROM members
LEFT JOIN in_groups USING (run)
LEFT JOIN step_means USING (run)
LEFT JOIN utilisation USING (run)
