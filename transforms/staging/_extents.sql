-- _extents: one row per capture: the time and the steps that it covers.
WITH spans AS (
    SELECT capture, start_ns, end_ns FROM kernel_details
    UNION ALL SELECT capture, start_ns, end_ns FROM communication_ops
    UNION ALL SELECT capture, start_ns, end_ns FROM steps
),

work AS (
    SELECT capture, min(start_ns) AS start_ns, max(end_ns) AS end_ns FROM spans GROUP BY ALL
),

any_task AS (
    SELECT capture, min(start_ns) AS start_ns, max(end_ns) AS end_ns
    FROM tasks
    WHERE listed
    GROUP BY ALL
),

numbered AS (
    SELECT
        capture,
        min(step) FILTER (step >= 0 AND is_borrowed IS NULL) AS first_step,
        max(step) FILTER (step >= 0 AND is_borrowed IS NULL) AS last_step,
        count(*) AS steps,
        count(*) FILTER (complete) AS complete_steps,
        avg(step_ns) FILTER (complete) AS step_ns
    FROM step_breakdown
    LEFT JOIN (SELECT DISTINCT capture, true AS is_borrowed FROM _given_steps) USING (capture)
    GROUP BY ALL
)

SELECT
    capture,
    coalesce(work.start_ns, any_task.start_ns, session_start_ns, session_end_ns) AS start_ns,
    coalesce(work.end_ns, any_task.end_ns, session_end_ns, session_start_ns) AS end_ns,
    first_step, last_step,
    coalesce(steps, 0) AS steps,
    coalesce(complete_steps, 0) AS complete_steps,
    step_ns,
    coalesce(kernels, 0) AS kernels
FROM _captures
LEFT JOIN work USING (capture)
LEFT JOIN any_task USING (capture)
LEFT JOIN numbered USING (capture)
LEFT JOIN (SELECT capture, count(*) AS kernels FROM kernel_details GROUP BY ALL) USING (capture)
