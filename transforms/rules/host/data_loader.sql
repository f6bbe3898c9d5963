-- title: The data loader is slow
-- needs: framework_calls
-- replay: shortens idle
-- advice: Raise num_workers and prefetch_factor, set pin_memory, and keep the data on local disk
--   in a form that needs no unpacking.
WITH slow_calls AS (
    SELECT capture, start_ns, end_ns, duration_ns
    FROM framework_calls
    WHERE duration_ns >= 10_000_000 AND name ILIKE '%dataloader%'
        -- A Python function of the user's may have the word in its name, and do the whole epoch.
        AND (kind IS DISTINCT FROM 'trace' OR regexp_matches(name, 'dataloader\.py.*(__next__|_next_data)'))
)

SELECT
    capture,
    idle_ns AS cost_ns,
    list([start_ns, end_ns]) AS spans,
    format('The slowest data-loader call took {}.', as_ms(max(duration_ns)))
        || coalesce(' The device idled ' || as_ms(idle_ns) || ' in calls of 10 ms or more.', '')
        AS evidence
FROM slow_calls
LEFT JOIN idle_during('slow_calls') USING (capture)
GROUP BY capture, idle_ns
