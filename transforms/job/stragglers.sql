-- stragglers: one row per rank of a run, profiled or not.
-- Only the last arriver is credited with an op's wait, so a second straggler can have almost
-- none. The cause therefore comes from comparing each rank with the lower median of its stage.
-- A rank's excess over that median counts if three things hold: it is a few percent of the step,
-- it is far outside the spread among the ranks, and it made the rank late for communication.
WITH declared_stages AS (
    SELECT capture, min(position) AS stage FROM parallel_groups WHERE role = 'pp' GROUP BY ALL
),

p2p_positions AS (
    SELECT capture, arg_max(position, (p2p_ops, group_hash)) AS stage
    FROM _group_memberships
    WHERE p2p_ops > 0
    GROUP BY ALL
),

own_waits AS (
    SELECT
        capture,
        sum(wait_ns) AS wait_suffered_ns,
        sum(late_ns) AS late_ns,
        coalesce(sum(late_ns) FILTER (kind = 'collective'), 0) AS late_in_collectives_ns
    FROM collective_waits
    ANTI JOIN _incomplete_steps USING (capture, step)
    GROUP BY ALL
),

step_means AS (
    SELECT
        capture,
        count(*) FILTER (complete) AS steps,
        avg(step_ns) FILTER (complete) AS step_ns,
        -- A kernel that communicates takes longest on the ranks that wait.
        avg(computing_ns - coalesce(fused_communication_ns, 0)) FILTER (complete) AS computing_ns,
        avg(fused_communication_ns) FILTER (complete) AS fused_ns,
        avg(step_ns - computing_ns - exposed_communication_ns) FILTER (complete) AS idle_ns
    FROM step_breakdown
    GROUP BY ALL
),

profiled AS (
    SELECT
        run, rank,
        step_means.* EXCLUDE (capture),
        own_waits.* EXCLUDE (capture),
        coalesce(
            declared_stages.stage,
            rank // nullif(world_size // pipeline_parallel_size, 0),
            p2p_positions.stage, 0
        ) AS stage
    FROM captures
    LEFT JOIN step_means USING (capture)
    LEFT JOIN own_waits USING (capture)
    LEFT JOIN declared_stages USING (capture)
    LEFT JOIN p2p_positions USING (capture)
    WHERE step_means.steps IS NOT NULL OR late_ns IS NOT NULL
),

stages AS (
    SELECT
        run, stage,
        quantile_disc(computing_ns, 0.5) AS usual_computing_ns,
        quantile_disc(idle_ns, 0.5) AS usual_idle_ns,
        min(fused_ns) AS least_fused_ns,
        quantile_disc(late_in_collectives_ns, 0.5) AS usual_late_ns,
        if(count(*) >= 5, 6 * mad(computing_ns), 0) AS computing_noise_ns,
        if(count(*) >= 5, 6 * mad(idle_ns), 0) AS idle_noise_ns,
        if(count(*) >= 5, 6 * mad(late_in_collectives_ns), 0) AS late_noise_ns,
        usual_computing_ns - min(usual_computing_ns) OVER (PARTITION BY run) AS over_lightest_ns,
        usual_computing_ns - avg(usual_computing_ns) OVER (PARTITION BY run) AS over_mean_ns
    FROM profiled
    GROUP BY run, stage
),

run_lengths AS (
    SELECT run, median(step_ns * steps) AS run_ns FROM profiled GROUP BY ALL
),

compared AS (
    SELECT
        *,
        (computing_ns - usual_computing_ns) * steps AS excess_computing_ns,
        (idle_ns - usual_idle_ns) * steps AS excess_idle_ns,
        over_lightest_ns * steps AS stage_excess_ns,
        late_in_collectives_ns - usual_late_ns AS excess_late_ns,
        wait_suffered_ns + coalesce(fused_ns - least_fused_ns, 0) * steps AS any_wait_ns,
        excess_computing_ns > greatest(0.03 * run_ns, computing_noise_ns * steps)
            AND coalesce(late_ns * 4 >= excess_computing_ns OR late_ns = 0 AND wait_suffered_ns = 0, true)
            AS computes_slowly,
        excess_idle_ns > greatest(0.05 * run_ns, idle_noise_ns * steps)
            AND coalesce(late_ns * 4 >= excess_idle_ns OR late_ns = 0 AND wait_suffered_ns = 0, true)
            AS idles,
        CASE
            WHEN computes_slowly AND NOT (idles AND excess_idle_ns > excess_computing_ns)
                THEN 'compute'
            WHEN idles THEN 'host'
            WHEN stage_excess_ns > 0.05 * run_ns AND over_mean_ns > 0 THEN 'stage_imbalance'
            WHEN excess_late_ns > greatest(0.05 * run_ns, late_noise_ns)
                THEN if(any_wait_ns * 2 >= excess_late_ns, 'waiting', 'unexplained')
        END AS cause,
        CASE
            WHEN cause = 'compute' THEN excess_computing_ns
            WHEN cause = 'host' THEN excess_idle_ns
            WHEN cause = 'stage_imbalance' THEN over_mean_ns * steps
            WHEN cause IS NOT NULL THEN excess_late_ns
        END AS delay_ns
    FROM profiled
    JOIN stages USING (run, stage)
    JOIN run_lengths USING (run)
),

caused AS (
    SELECT
        run,
        last_rank AS rank,
        sum(total_wait_ns) AS wait_caused_ns,
        sum(total_wait_ns) FILTER (kind = 'p2p') AS p2p_wait_caused_ns,
        sum(total_wait_ns / members_seen) AS wait_per_member_ns
    FROM collectives
    ANTI JOIN (FROM collective_waits SEMI JOIN _incomplete_steps USING (capture, step))
        USING (run, collective_id)
    GROUP BY ALL
),

unprofiled AS (
    SELECT
        run, rank,
        CASE WHEN wait_per_member_ns > 0.03 * run_ns THEN 'not_profiled' END AS cause,
        CASE WHEN cause IS NOT NULL THEN wait_per_member_ns END AS delay_ns
    FROM (SELECT DISTINCT run, rank FROM _group_members WHERE rank IS NOT NULL)
    ANTI JOIN profiled USING (run, rank)
    JOIN run_lengths USING (run)
    LEFT JOIN caused USING (run, rank)
),

ranks AS (
    SELECT * EXCLUDE (run_ns), true AS profiled FROM compared
    UNION ALL BY NAME
    SELECT *, false AS profiled FROM unprofiled
)

SELECT
    ranks.* REPLACE (least(coalesce(delay_ns, 0), run_ns) AS delay_ns),
    least(coalesce(delay_ns, 0) / nullif(run_ns, 0), 1) AS delay_share,
    coalesce(caused.wait_caused_ns, 0) AS wait_caused_ns,
    coalesce(caused.p2p_wait_caused_ns, 0) AS p2p_wait_caused_ns,
    coalesce(caused.wait_caused_ns, 0) - coalesce(caused.p2p_wait_caused_ns, 0)
        AS collective_wait_caused_ns
FROM ranks
JOIN run_lengths USING (run)
LEFT JOIN caused USING (run, rank)
