-- One row per stage of a pipeline: its median rank's computing in a mean step, less what stragglers
-- add. It is heavy if it is above the mean, and an even split gives back 3% of the step.
CREATE TABLE _stage_loads AS
WITH by_rank AS (
    SELECT run, rank, stage, avg(computing_ns - fused_ns - coalesce(excess_ns, 0)) AS rank_ns
    FROM _rank_steps
    JOIN _stages USING (run, rank)
    LEFT JOIN (SELECT timeline, excess_ns FROM _suspects WHERE cause = 'compute') USING (timeline)
    WHERE computing_ns > 0
    GROUP BY ALL
),

by_stage AS (
    SELECT
        run, stage,
        list(rank ORDER BY rank) AS ranks,
        quantile_disc(rank_ns, 0.5) AS stage_ns,
        stage_ns - min(stage_ns) OVER (PARTITION BY run) AS over_lightest_ns,
        stage_ns - avg(stage_ns) OVER (PARTITION BY run) AS over_mean_ns
    FROM by_rank
    GROUP BY run, stage
)

SELECT
    by_stage.*,
    2 * over_mean_ns > max(over_mean_ns) OVER (PARTITION BY run)
        AND coalesce(greatest(saving_ns, later_ns) >= 0.03 * step_ns, over_lightest_ns > 0.05 * step_ns)
        AS is_heavy
FROM by_stage
JOIN runs USING (run)
LEFT JOIN (FROM _savings WHERE fix = 'stage_imbalance') USING (run)
