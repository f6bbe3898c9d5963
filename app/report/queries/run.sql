-- One row: the run, and how it was recorded.
WITH recording AS (
    SELECT
        count(DISTINCT coalesce(host_id, host)) AS hosts,
        count(*) FILTER (status = 'partial') AS ranks_partial,
        count(*) FILTER (status = 'failed') AS ranks_failed,
        count(*) FILTER (status != 'failed' AND kernels = 0) AS ranks_without_kernels,
        count(*) FILTER (kernels > 0) AS ranks_with_kernels,
        list_sort(list_distinct(list(COLUMNS([
            'vendor', 'chip', 'framework', 'framework_version', 'cann_version', 'level', 'counter_group'
        ]))))
    FROM of_run('captures')
),

verdict AS (
    SELECT
        replayed_ns, unexplained_ns, blind_spots, all_clear,
        computing_ns AS path_computing_ns,
        communication_ns AS path_communication_ns,
        idle_ns AS path_idle_ns
    FROM of_run('verdicts')
),

rules AS (
    SELECT
        count(DISTINCT rule) AS rules,
        count(DISTINCT rule) FILTER (outcome != 'skipped') AS rules_run,
        count(DISTINCT rule) FILTER (outcome = 'skipped') AS rules_skipped
    FROM of_run('checks')
)

SELECT
    *,
    step_ns - computing_ns - exposed_communication_ns AS idle_ns,
    strftime(make_timestamp_ns(start_ns), '%Y-%m-%d %H:%M UTC') AS started,
    (SELECT bool_or(step = -1) FROM of_run('step_breakdown')) AS unmarked,
    (SELECT count(DISTINCT step) FROM of_run('step_breakdown') WHERE NOT complete) AS incomplete_steps,
    (SELECT avg(fused_communication_ns) FROM of_run('step_breakdown') WHERE complete) AS fused_ns,
    (
        SELECT sum(kernel.duration_ns) / any_value(step_count)
        FROM (FROM of_run('kernel_details') WHERE step IS NULL) AS kernel
        JOIN (SELECT *, count(*) OVER () AS step_count FROM of_run('steps') WHERE complete) AS step
            ON kernel.capture = step.capture AND kernel.start_ns BETWEEN step.start_ns AND step.end_ns
    ) AS stray_work_ns,
    (SELECT avg(covered_share) FROM of_run('mfu')) AS covered_share,
    (SELECT avg(peak_tflops) FROM of_run('hardware')) AS peak_tflops,
    (SELECT bool_or(source = 'estimate') FROM of_run('hardware')) AS peak_estimated
FROM of_run('runs'), recording, rules
LEFT JOIN verdict ON true
