-- One row per event that could explain why the device idled, with the cause that it stands for.
-- The digit ranks the causes: a specific one comes before the general ones that enclose it.
CREATE VIEW _idle_causes AS
WITH events AS (
    SELECT capture, start_ns, duration_ns, 'garbage collection' AS name, 'collection' AS origin
    FROM garbage_collections
    UNION ALL
    SELECT capture, start_ns, duration_ns, name, 'framework'
    FROM framework_calls
    WHERE kind = 'op' AND NOT starts_with(name, 'ProfilerStep')
    UNION ALL
    SELECT capture, start_ns, duration_ns, name, 'runtime' FROM host_calls
    UNION ALL
    -- A stream that waits for an event does no work, and so explains nothing.
    SELECT capture, start_ns, duration_ns, coalesce(kernel_name, kernel_type), 'device'
    FROM tasks
    WHERE listed AND NOT regexp_matches(kernel_type, '(?i)wait')
)

SELECT
    capture, start_ns, duration_ns, name,
    CASE
        WHEN origin = 'collection' THEN '1 garbage_collection'
        WHEN origin = 'device' THEN '5 device_task'
        WHEN contains(lower(name), 'dataloader') THEN '2 data_loader'
        WHEN origin = 'runtime' AND contains(lower(name), 'compile') THEN '3 compile'
        WHEN regexp_matches(name, '^(acl(rt)?|cuda|hip)(Malloc|Free|HostAlloc|HostMalloc)') THEN '4 allocation'
        WHEN contains(lower(name), 'synchronize') THEN '6 synchronize'
        WHEN origin = 'framework' THEN '7 framework_op'
        ELSE '8 host_call'
    END AS ranked_cause
FROM events
