-- One row per step, with its extent on the common clock. That is the replay's, where it has one.
WITH recorded AS (
    SELECT
        step + coalesce(shift, 0) AS step,
        min(device_start_ns - greatest(0, preparing_ns) - coalesce(offset_ns, 0)) AS from_ns,
        max(device_start_ns + computing_ns + exposed_communication_ns + free_ns + greatest(0, tail_ns)
            - coalesce(offset_ns, 0)) AS until_ns,
        max(step_ns) AS step_ns,
        bool_or(complete) AS complete
    FROM of_run('step_breakdown')
    LEFT JOIN (SELECT rank, offset_ns FROM of_run('clock_offsets')) USING (rank)
    LEFT JOIN of_run('step_shifts') USING (rank)
    WHERE source = 'kernels' AND device_start_ns IS NOT NULL
    GROUP BY 1
)

SELECT
    step, complete,
    coalesce(replay.start_ns, from_ns) AS start_ns,
    coalesce(replay.start_ns + observed_ns, until_ns) AS end_ns,
    coalesce(observed_ns, step_ns) AS length_ns,
    phase
FROM recorded
LEFT JOIN (FROM of_run('replays') WHERE replayed_ns > 0 AND start_ns IS NOT NULL) AS replay USING (step)
LEFT JOIN (SELECT step, min(phase) AS phase FROM of_run('steps') GROUP BY step) USING (step)
WHERE until_ns > from_ns
ORDER BY step
