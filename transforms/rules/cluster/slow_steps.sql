-- title: Some steps compute far longer than the rest
-- scope: run
-- needs: replays
-- advice: Most ranks are slow in these steps. Compare their shapes with those of a usual step. If
--   they are equal, look for a power cap or for another job on the same hosts.
-- Steps that run other kernels, such as an evaluation, are another kind of step and no fault.
-- A server's steps differ with their requests.
WITH stage_steps AS (
    SELECT run, stage, step, quantile_disc(work_ns, 0.5) AS own_ns, mode(nodes ORDER BY nodes) AS size
    FROM _rank_loads
    WHERE has_kernels AND run NOT IN (SELECT run FROM phase_statistics)
    GROUP BY run, stage, step
),

slow AS (
    SELECT run, step, max(own_ns - usual_ns) AS excess_ns
    FROM (
        SELECT *, quantile_disc(own_ns, 0.5) OVER alike AS usual_ns
        FROM stage_steps
        WINDOW alike AS (PARTITION BY run, stage, size)
        QUALIFY count(*) OVER alike >= 3
    )
    WHERE own_ns > 1.5 * usual_ns
    GROUP BY run, step
)

SELECT
    run, cost_ns,
    format('In {}, most ranks compute up to {} longer than usual.', as_numbered('step', steps), as_ms(most_ns))
        AS evidence
FROM (
    SELECT run, list(step) AS steps, sum(excess_ns) AS cost_ns, max(excess_ns) AS most_ns FROM slow GROUP BY run
)
