-- title: Allocated memory grows from step to step
-- needs: memory_records.allocated_bytes, steps
-- advice: Something keeps tensors from step to step, such as a list of losses or outputs. Store
--   .item() or .detach().cpu() of them. The job will run out of memory otherwise.
WITH levels AS (
    SELECT
        step.capture, step.step, step.start_ns, step.end_ns,
        allocated_bytes - lag(allocated_bytes) OVER (PARTITION BY step.capture ORDER BY step.step) AS growth
    FROM steps AS step
    ASOF JOIN (FROM memory_records SEMI JOIN _framework_peaks USING (capture, component)) AS record
        ON step.capture = record.capture AND step.end_ns >= time_ns
),

leaks AS (
    SELECT
        capture,
        count(*) AS steps,
        sum(growth) / count(growth) AS mean_growth,
        min(start_ns) AS from_ns,
        max(start_ns) AS until_ns,
        -- One step that allocates for good, such as the optimizer's first, is no leak.
        bool_and(growth > 0) AND quantile_disc(growth, 0.5) >= 100_000
            OR count_if(growth >= 100_000) >= greatest(3, count(growth) / 3) AND sum(growth) > 0.9 * sum(abs(growth))
            AS leaks
    FROM levels
    GROUP BY capture
),

kept AS (
    SELECT capture, arg_max(name, (size_bytes, name)) AS name
    FROM (
        SELECT capture, name, sum(size_bytes) AS size_bytes
        FROM operator_memory
        JOIN (FROM leaks WHERE leaks) USING (capture)
        WHERE release_ns IS NULL AND allocation_ns BETWEEN from_ns AND until_ns
        GROUP BY ALL
    )
    GROUP BY capture
)

SELECT
    capture,
    'medium' AS _priority,
    format('Over {} steps, it grows by {} a step on average.', steps, as_bytes(mean_growth))
        || coalesce(' Most of what is never released comes from ' || name || '.', '') AS evidence
FROM leaks
LEFT JOIN kept USING (capture)
WHERE leaks AND steps >= 3

UNION ALL BY NAME

SELECT capture, 'needs three steps: raise `active` in the profiler''s schedule' AS skipped
FROM leaks
WHERE steps < 3
