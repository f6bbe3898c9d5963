-- stragglers: one row per rank of a run, profiled or not.
-- Only the last arriver is credited with an op's wait, so a second straggler can have almost none,
-- and a rank that passes on a delay can have much. The cause therefore comes from its own work.
WITH waits AS (
    SELECT run, rank, capture, step, collective_id, last_rank, wait_ns, kind = 'p2p' AS is_p2p
    FROM collective_waits
    UNION ALL
    SELECT run, rank, capture, step, collective_id, last_rank, wait_ns, false FROM kernel_waits
),

suffered AS (
    SELECT run, rank, sum(wait_ns) AS wait_suffered_ns
    FROM waits
    ANTI JOIN _incomplete_steps USING (capture, step)
    GROUP BY ALL
),

caused AS (
    SELECT
        run,
        last_rank AS rank,
        sum(wait_ns) AS wait_caused_ns,
        sum(wait_ns) FILTER (is_p2p) AS p2p_wait_caused_ns
    FROM waits
    ANTI JOIN (FROM waits SEMI JOIN _incomplete_steps USING (capture, step)) USING (run, collective_id)
    GROUP BY ALL
),

step_means AS (
    SELECT
        capture,
        count(*) FILTER (complete) AS steps,
        avg(computing_ns - coalesce(fused_communication_ns, 0)) FILTER (complete) AS computing_ns,
        avg(step_ns - computing_ns - exposed_communication_ns) FILTER (complete) AS idle_ns
    FROM step_breakdown
    GROUP BY ALL
),

profiled AS (
    SELECT
        run, rank, stage, wait_suffered_ns,
        (computing_ns - quantile_disc(computing_ns, 0.5) OVER peers) * steps AS excess_computing_ns,
        (idle_ns - quantile_disc(idle_ns, 0.5) OVER peers) * steps AS excess_idle_ns
    FROM _stages
    LEFT JOIN step_means USING (capture)
    LEFT JOIN suffered USING (run, rank)
    WHERE steps IS NOT NULL OR wait_suffered_ns IS NOT NULL
    WINDOW peers AS (PARTITION BY run, stage)
),

ranks AS (
    SELECT *, true AS profiled FROM profiled
    UNION ALL BY NAME
    SELECT DISTINCT run, rank, false AS profiled
    FROM _group_members
    ANTI JOIN profiled USING (run, rank)
    WHERE rank IS NOT NULL
),

causes AS (
    SELECT run, unnest(ranks) AS rank, 1 AS precedence, cause, pattern, unnest(delays_ns) AS delay_ns
    FROM _straggler_groups
    WHERE fix != 'absent ranks'
    UNION ALL
    SELECT run, rank, 1, cause, 'steady', wait_ns FROM _late_absentees
    UNION ALL
    SELECT run, rank, 2, 'expert_imbalance', 'steady', excess_ns
    FROM _expert_loads
    JOIN runs USING (run)
    JOIN (FROM _savings WHERE fix = 'expert_imbalance') USING (run)
    WHERE is_overloaded AND greatest(saving_ns, later_ns) >= 0.03 * step_ns
    UNION ALL
    SELECT run, unnest(ranks), 3, 'stage_imbalance', 'steady', over_mean_ns * steps
    FROM _stage_loads
    JOIN runs USING (run)
    WHERE is_heavy
)

SELECT
    ranks.*, cause, pattern,
    least(coalesce(causes.delay_ns, 0), step_ns * steps) AS delay_ns,
    least(coalesce(causes.delay_ns, 0) / nullif(step_ns * steps, 0), 1) AS delay_share,
    over_lightest_ns * steps AS stage_excess_ns,
    coalesce(caused.wait_caused_ns, 0) AS wait_caused_ns,
    coalesce(caused.p2p_wait_caused_ns, 0) AS p2p_wait_caused_ns,
    coalesce(caused.wait_caused_ns, 0) - coalesce(caused.p2p_wait_caused_ns, 0)
        AS collective_wait_caused_ns
FROM ranks
JOIN runs USING (run)
LEFT JOIN caused USING (run, rank)
LEFT JOIN causes USING (run, rank)
LEFT JOIN (SELECT run, stage, over_lightest_ns FROM _stage_loads) USING (run, stage)
QUALIFY row_number() OVER (PARTITION BY run, rank ORDER BY precedence, causes.delay_ns DESC, cause) = 1
