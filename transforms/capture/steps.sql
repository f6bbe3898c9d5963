-- steps: one row per step. Where the host marked none, it spans its kernels.
WITH spans AS (
    SELECT capture, step, start_ns, duration_ns, 'marked' AS source FROM _step_marks

    UNION ALL

    SELECT
        capture, step,
        min(start_ns),
        max(end_ns) - min(start_ns),
        coalesce(any_value(source), if(bool_or(iteration_id = step), 'iteration', 'marked'))
    FROM kernel_details
    ANTI JOIN _step_marks USING (capture, step)
    LEFT JOIN (SELECT DISTINCT capture, source FROM _given_steps) USING (capture)
    WHERE step >= 0
    GROUP BY capture, step
)

SELECT spans.*, phase, reason IS NULL AS complete
FROM spans
LEFT JOIN _incomplete_steps USING (capture, step)
LEFT JOIN _step_phases USING (capture, step)
