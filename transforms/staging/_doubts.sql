-- _doubts: one row per warning that comes from comparing a capture's tables with each other.
WITH kernels AS (
    SELECT
        capture,
        count(*) FILTER (step IS NULL) AS outside_steps,
        count(coalesce(aic_total_cycles, aiv_total_cycles, aic_cube_fops)) AS paired,
        count(*) FILTER (impossible_counters) AS impossible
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
    ANTI JOIN (FROM _kernels WHERE _is_twin(name, task_type)) USING (capture, counter_key)
    GROUP BY ALL
),

against_vendor AS (
    SELECT
        capture,
        unnest(['computing', 'communication']) AS part,
        unnest([sum(own.computing_ns), sum(own.communication_ns)]) AS own_ns,
        unnest([any_value(vendor.computing_ns), any_value(vendor.communication_ns)]) AS vendor_ns
    FROM step_breakdown AS own
    JOIN (
        SELECT capture, sum(computing_ns) AS computing_ns, sum(communication_ns) AS communication_ns
        FROM _vendor_steps
        GROUP BY ALL
    ) AS vendor USING (capture)
    WHERE source = 'kernels'
    GROUP BY capture
),

descriptions AS (
    SELECT capture, count(*) AS described
    FROM _kernels
    WHERE kind = 'compute' AND task_key IS NOT NULL
    GROUP BY ALL
),

without_tasks AS (
    SELECT capture, count(*) AS without_task
    FROM _kernels
    ANTI JOIN _tasks USING (capture, task_key)
    WHERE kind = 'compute' AND task_key IS NOT NULL
    GROUP BY ALL
),

repeated_rows AS (
    SELECT capture, count(*) - count(DISTINCT (name, start_ns, duration_ns, stream_id, context_id))
        AS repeats
    FROM _kernels
    WHERE task_key IS NULL AND start_ns IS NOT NULL
    GROUP BY ALL
)

SELECT
    capture,
    true AS is_loss,
    format('lacks {:.1f}% of its {} time: its kernels show {}, but the vendor''s step trace has {}. A '
        'file may be cut short, or a table missing',
        100 * (1 - own_ns / vendor_ns), part, as_ms(own_ns), as_ms(vendor_ns)) AS message
FROM against_vendor
WHERE own_ns < 0.9 * vendor_ns - 1000

UNION ALL

SELECT
    capture, bool_or(is_loss),
    format('step {} {}{}. The tables keep it with `complete` false, and means leave it out', min(step),
        arg_min(reason, step), if(count(*) > 1, format(', and {} more are incomplete', count(*) - 1), ''))
FROM _incomplete_steps
GROUP BY capture, is_loss

UNION ALL

SELECT
    capture, false,
    format('has {} with impossible counters, such as a core time far above the duration. The rules '
        'leave those out', as_count(impossible, 'kernel'))
FROM kernels
WHERE impossible > 0

UNION ALL

SELECT capture, true, parse_filename(path) || ': describes kernels, but the device recorded no run of any'
FROM _captures
SEMI JOIN _kernels USING (capture)
ANTI JOIN kernels USING (capture)

UNION ALL

SELECT
    capture,
    without_task * 10 > described,
    format('describes {} that no task belongs to, and kernel_details lacks them',
        as_count(without_task, 'kernel'))
FROM descriptions
JOIN without_tasks USING (capture)

UNION ALL

SELECT
    capture, false,
    format('its kernel CSV repeats {} exactly, and each is counted: were two files joined?',
        as_count(repeats, 'row'))
FROM repeated_rows
WHERE repeats > 0

UNION ALL

SELECT
    capture, false,
    format('has {} outside every step: kernel_details has those, with a NULL step, and the '
        'per-step tables do not', as_count(outside_steps, 'kernel'))
FROM kernels
WHERE outside_steps > 0

UNION ALL

SELECT
    capture, false,
    format('leaves out {} of counters: those match no kernel, or a repeated task id has more or '
        'fewer of them than runs', as_count(recorded - used, 'row'))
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
    capture, false,
    format('has {} with a NULL fops counter, which cluster_fops skips',
        as_count(with_counters - with_fops, 'kernel'))
FROM counters
WHERE with_fops > 0 AND with_counters > with_fops

UNION ALL

SELECT
    capture, false,
    format('launched {} that the device never saw: tasks has those, task_summary does not',
        as_count(count(*), 'task'))
FROM tasks
WHERE group_kind = 'unknown'
GROUP BY capture
