-- title: Where the step goes
-- scope: run
-- needs: runs.step_ns
WITH shares AS (
    SELECT
        run, step_ns, step_mfu,
        computing_ns / step_ns AS computing,
        exposed_communication_ns / step_ns AS communicating,
        greatest(0, 1 - computing - communicating) AS idle
    FROM runs
    WHERE step_ns > 0
)

SELECT
    run,
    format(
        'A mean step takes {}: {} computing, {} exposed communication, {} idle.',
        as_ms(step_ns), as_percent(computing), as_percent(communicating), as_percent(idle)
    ) AS evidence,
    CASE greatest(computing, communicating, idle)
        WHEN computing THEN 'Computing is the largest part: start with kernel_statistics'
            || if(step_mfu IS NULL, '.', ' and mfu.')
        WHEN communicating THEN
            'Communication is the largest part: collectives tells waiting from transfer, and '
            'stragglers says who is waited for.'
        ELSE 'The device mostly waits for its host: idle_time gives the causes.'
    END AS advice
FROM shares
