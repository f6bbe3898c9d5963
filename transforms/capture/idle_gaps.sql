-- idle_gaps: one row per gap within a step, with the event that covers at least half of it.
-- Such an event holds the gap's midpoint. To find it without a range join, events are filed by
-- length on grids of 16, 256, 4096 ... ns, where each touches at most two cells, and a gap looks
-- up its midpoint's cell on every grid that is coarse enough.
WITH gaps AS (
    SELECT
        capture,
        step,
        max(end_ns) OVER (
            PARTITION BY capture, step ORDER BY start_ns
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) AS gap_start_ns,
        start_ns AS gap_end_ns,
        gap_end_ns - gap_start_ns AS gap_ns
    FROM kernel_details
    WHERE kind != 'schedule' AND step IS NOT NULL AND end_ns IS NOT NULL
    QUALIFY gap_ns > 0
),

events AS (
    SELECT capture, start_ns, duration_ns, 'garbage collection' AS name, 'collection' AS origin
    FROM garbage_collections
    UNION ALL
    SELECT capture, start_ns, duration_ns, name, 'framework'
    FROM framework_calls
    WHERE kind = 'op' AND NOT starts_with(name, 'ProfilerStep')
    UNION ALL
    SELECT capture, start_ns, duration_ns, name, 'cann' FROM host_calls
    UNION ALL
    -- A stream that waits for an event does no work, and so explains nothing.
    SELECT capture, start_ns, duration_ns, coalesce(kernel_name, kernel_type), 'device'
    FROM tasks
    WHERE listed AND NOT regexp_matches(kernel_type, '(?i)wait')
),

sized AS MATERIALIZED (
    SELECT *, (floor(log2(duration_ns) / 4)::INTEGER + 1) * 4 AS grid
    FROM events
    WHERE duration_ns >= 25_000 AND start_ns >= 0
),

filed AS (
    SELECT *, start_ns >> grid AS cell FROM sized
    UNION ALL
    SELECT *, (start_ns + duration_ns) >> grid AS cell FROM sized WHERE cell > start_ns >> grid
),

lookups AS (
    SELECT gaps.*, grid, (gap_start_ns + gap_ns // 2) >> grid AS cell
    FROM gaps, (SELECT DISTINCT grid FROM sized)
    WHERE gap_ns >= 50_000 AND grid >= log2(gap_ns) - 1
),

covering AS (
    SELECT
        capture,
        step,
        gap_start_ns,
        name,
        duration_ns,
        least(gap_end_ns, start_ns + duration_ns) - greatest(gap_start_ns, start_ns) AS covered_ns,
        -- The first digit puts a specific cause before the general ones that enclose it.
        CASE
            WHEN origin = 'collection' THEN '1 garbage_collection'
            WHEN origin = 'device' THEN '5 device_task'
            WHEN contains(lower(name), 'dataloader') THEN '2 data_loader'
            WHEN origin = 'cann' AND contains(lower(name), 'compile') THEN '3 compile'
            WHEN regexp_matches(name, '^acl(rt)?(Malloc|Free)') THEN '4 allocation'
            WHEN contains(lower(name), 'synchronize') THEN '6 synchronize'
            WHEN origin = 'framework' THEN '7 framework_op'
            ELSE '8 host_call'
        END AS ranked_cause
    FROM lookups
    JOIN filed USING (capture, grid, cell)
    WHERE covered_ns * 2 >= gap_ns
),

explained AS (
    SELECT
        capture,
        step,
        gap_start_ns,
        min(ranked_cause)[3:] AS cause,
        arg_min(name, (ranked_cause, -covered_ns, duration_ns, name)) AS event
    FROM covering
    GROUP BY ALL
)

SELECT
    capture,
    step,
    gap_start_ns AS start_ns,
    gap_ns AS duration_ns,
    coalesce(cause, if(gap_ns < 50_000, 'short_gap', 'unexplained')) AS cause,
    event
FROM gaps
LEFT JOIN explained USING (capture, step, gap_start_ns)
