-- idle_gaps: one row per gap in a step, with the event that covers at least half of it.
-- Such an event contains the gap's midpoint. A range join would be slow, so time is cut into grids
-- with cells of 16, 256, 4096 ... ns. Each event goes on the finest grid whose cells are longer
-- than it, where it touches at most two. A gap then looks up its midpoint's cell on each grid.
WITH between_kernels AS (
    SELECT
        capture, step, 'free' AS part,
        max(end_ns) OVER (
            PARTITION BY capture, step ORDER BY start_ns
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) AS gap_start_ns,
        start_ns AS gap_end_ns
    FROM kernel_details
    WHERE kind != 'schedule' AND step IS NOT NULL AND end_ns IS NOT NULL
),

-- While the host prepares a step, the device may still be working on the one before.
around_kernels AS (
    SELECT
        capture, step,
        unnest(['preparing', 'tail']) AS part,
        unnest([greatest(device_start_ns - preparing_ns, busy_until_ns), device_end_ns]),
        unnest([if(preparing_ns > 0, device_start_ns, NULL), device_end_ns + tail_ns])
    FROM (
        SELECT
            *,
            max(device_end_ns) OVER (
                PARTITION BY capture ORDER BY device_start_ns
                ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
            ) AS busy_until_ns
        FROM (
            SELECT *, device_start_ns + computing_ns + exposed_communication_ns + free_ns AS device_end_ns
            FROM step_breakdown
            UNION ALL BY NAME
            SELECT capture, start_ns AS device_start_ns, end_ns AS device_end_ns
            FROM kernel_details
            WHERE step IS NULL
        )
    )
),

gaps AS (
    SELECT *, gap_end_ns - gap_start_ns AS gap_ns
    FROM (FROM between_kernels UNION ALL FROM around_kernels)
    WHERE gap_ns > 0
),

sized AS MATERIALIZED (
    SELECT *, (floor(log2(duration_ns) / 4)::INTEGER + 1) * 4 AS grid
    FROM _idle_causes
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
        capture, step, gap_start_ns, name, duration_ns,
        least(gap_end_ns, start_ns + duration_ns) - greatest(gap_start_ns, start_ns) AS covered_ns,
        ranked_cause
    FROM lookups
    JOIN filed USING (capture, grid, cell)
    WHERE covered_ns * 2 >= gap_ns
),

explained AS (
    SELECT
        capture, step, gap_start_ns,
        min(ranked_cause)[3:] AS cause,
        arg_min(name, (ranked_cause, -covered_ns, duration_ns, name)) AS event
    FROM covering
    GROUP BY ALL
)

SELECT
    capture, step, part,
    gap_start_ns AS start_ns,
    gap_ns AS duration_ns,
    coalesce(cause, if(gap_ns < 50_000, 'short_gap', 'unexplained')) AS cause,
    event
FROM gaps
LEFT JOIN explained USING (capture, step, gap_start_ns)
