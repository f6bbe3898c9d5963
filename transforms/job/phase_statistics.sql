-- phase_statistics: one row per phase of a server's steps. A step is as long as on its slowest rank.
WITH by_step AS (
    SELECT
        run, phase,
        max(own.step_ns) AS step_ns,
        avg(greatest(0, 1 - busy_ns / nullif(own.step_ns, 0))) AS idle_share
    FROM _rank_steps AS own
    JOIN (SELECT capture, step AS own_step, phase FROM steps) USING (capture, own_step)
    WHERE phase IS NOT NULL
    GROUP BY run, phase, step
)

SELECT
    run, phase,
    count(*) AS steps,
    median(step_ns) AS median_ns,
    quantile_cont(step_ns, 0.99) AS p99_ns,
    round(weighted_avg(idle_share, step_ns), 9) AS idle_share
FROM by_step
GROUP BY run, phase
