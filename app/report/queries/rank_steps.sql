-- One row per rank: the mean of its complete steps.
SELECT
    rank,
    any_value(host) AS host,
    bool_or(source = 'vendor') AS vendor,
    avg(coalesce(COLUMNS([
        'step_ns', 'preparing_ns', 'computing_ns', 'exposed_communication_ns', 'free_ns', 'tail_ns'
    ]), 0)),
    avg(step_ns - computing_ns - exposed_communication_ns) AS idle_ns
FROM of_run('step_breakdown')
JOIN of_run('captures') USING (job, run, rank, capture)
WHERE complete
GROUP BY rank
ORDER BY rank
