-- tasks: one row per device task, named, typed and on the epoch clock.
WITH graph_labels AS (
    SELECT capture, task_key, name AS graph_name, task_type AS graph_type
    FROM _kernels
    LEFT JOIN _redescribed_tasks USING (capture, task_key)
    WHERE seq = coalesce(last_seq, seq)
),

relaunched AS MATERIALIZED (
    SELECT capture, task_key FROM _launches GROUP BY ALL HAVING count(*) > 1
),

runtime_labels AS (
    SELECT capture, task_key, kernel_name AS runtime_name
    FROM _launches
    ANTI JOIN relaunched USING (capture, task_key)
    UNION ALL
    SELECT capture, task_key, arg_max_null(kernel_name, (coalesce(host_counter, 0), seq))
    FROM _launches
    SEMI JOIN relaunched USING (capture, task_key)
    GROUP BY ALL
),

placed AS (
    SELECT
        task.* REPLACE (
            start_ns + offset_ns AS start_ns,
            coalesce(kernel_name, runtime_name, graph_name) AS kernel_name
        ),
        task.start_ns + offset_ns + duration_ns + coalesce(end_correction_ns, 0) AS end_ns,
        coalesce(graph_type, runtime_type) AS kernel_type,
        listed_from_ns
    FROM _classified_tasks AS task
    JOIN (SELECT capture, coalesce(clock_offset_ns, 0) AS offset_ns, listed_from_ns FROM _captures)
        USING (capture)
    LEFT JOIN graph_labels USING (capture, task_key)
    LEFT JOIN runtime_labels USING (capture, task_key)
)

SELECT
    *,
    coalesce(is_listable AND greatest(start_ns, end_ns) >= coalesce(listed_from_ns, start_ns), false)
        AS listed
FROM placed
