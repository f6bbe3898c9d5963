-- One row per rank, profiled or not, worst first. Times are per step.
SELECT
    rank, host, device_id, profiled, stage, cause,
    is_culprit(cause) AS is_culprit,
    profiled AND rank IN (SELECT rank FROM of_run('step_breakdown') GROUP BY rank HAVING NOT bool_or(complete))
        AS lacks_whole_steps,
    COLUMNS(['delay_ns', 'wait_caused_ns', 'wait_suffered_ns'])
        / (SELECT greatest(steps, 1) FROM of_run('runs'))
FROM of_run('stragglers')
LEFT JOIN of_run('captures') USING (job, run, rank)
ORDER BY cause IS NULL, delay_ns DESC, wait_caused_ns DESC, rank
