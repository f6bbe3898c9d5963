-- _doubts: one row per oddity that only shows once the tables are joined.
WITH kernels AS (
    SELECT
        capture,
        count(*) FILTER (step IS NULL) AS outside_steps,
        count(coalesce(aic_total_cycles, aiv_total_cycles, aic_cube_fops)) AS paired
    FROM kernel_details
    GROUP BY ALL
),

counters AS (
    SELECT
        capture,
        count(coalesce(aic_total_cycles, aiv_total_cycles, aic_cube_fops)) AS recorded,
        count(aic_cube_fops + aiv_vector_fops) AS with_fops,
        count(coalesce(aic_cube_fops, aiv_vector_fops, aic_total_time_ns)) AS with_counters
    FROM _kernel_counters
    GROUP BY ALL
)

SELECT
    capture,
    format('{} kernels lie outside every step: kernel_details has them, with a NULL step, and the '
        'per-step tables do not', outside_steps) AS message
FROM kernels
WHERE outside_steps > 0

UNION ALL

SELECT
    capture,
    format('{} rows of counters are left out: they match no kernel, or a repeated task id has '
        'more or fewer of them than runs', recorded - used)
FROM (
    -- Where no kernel has times, only cluster_fops uses the counters.
    SELECT capture, recorded, coalesce(paired, untimed + with_counters - with_fops) AS used
    FROM counters
    LEFT JOIN kernels USING (capture)
    LEFT JOIN (SELECT capture, sum(op_count) AS untimed FROM cluster_fops GROUP BY ALL)
        USING (capture)
)
WHERE recorded > used

UNION ALL

SELECT
    capture,
    format('{} kernels have a NULL fops counter, and cluster_fops skips them',
        with_counters - with_fops)
FROM counters
WHERE with_fops > 0 AND with_counters > with_fops

UNION ALL

SELECT
    capture,
    format('{} tasks were launched but never seen on the device: tasks has them, task_summary '
        'does not', count(*))
FROM tasks
WHERE group_kind = 'unknown'
GROUP BY capture
