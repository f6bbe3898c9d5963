-- One row per step, host call and marker of the ranks in $ranks, on their own clocks.
FROM (
    SELECT rank, 'step' AS kind, concat_ws(', ', 'step ' || step, phase) AS name, start_ns, end_ns, 'steps' AS track, step
    FROM of_run('steps')

    UNION ALL BY NAME

    SELECT rank, 'framework' AS kind, name, start_ns, end_ns, concat('framework, thread ', thread_id) AS track
    FROM of_run('framework_calls')

    UNION ALL BY NAME

    SELECT rank, 'host' AS kind, name, start_ns, end_ns, concat('runtime, thread ', thread_id) AS track
    FROM of_run('host_calls')

    UNION ALL BY NAME

    SELECT rank, 'marker' AS kind, message AS name, start_ns, coalesce(end_ns, start_ns) AS end_ns, 'markers' AS track
    FROM of_run('markers')
)
WHERE list_contains($ranks, rank) AND start_ns IS NOT NULL AND end_ns IS NOT NULL
