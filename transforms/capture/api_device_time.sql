-- api_device_time: one row per host API, summing the device tasks that share its connection id.
SELECT
    capture, host_calls.name,
    count(*) AS tasks,
    sum(tasks.duration_ns) AS total_ns,
    avg(tasks.duration_ns) AS avg_ns,
    min(tasks.duration_ns) AS min_ns,
    max(tasks.duration_ns) AS max_ns
FROM host_calls
JOIN tasks USING (capture, connection_id)
WHERE tasks.duration_ns IS NOT NULL
GROUP BY ALL
