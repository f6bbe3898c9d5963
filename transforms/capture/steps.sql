-- steps: one row per step. Where the host marked none, it spans its kernels.
WITH spans AS (
    SELECT capture, step, start_ns, duration_ns, 'marked' AS source FROM _step_marks

    UNION ALL

    SELECT
        capture, step,
        min(start_ns),
        max(end_ns) - min(start_ns),
        CASE
            WHEN capture IN (SELECT capture FROM _borrowed_steps) THEN 'peers'
            WHEN bool_or(iteration_id = step) THEN 'iteration'
            ELSE 'marked'
        END
    FROM kernel_details
    ANTI JOIN _step_marks USING (capture, step)
    WHERE step >= 0
    GROUP BY capture, step
)

SELECT spans.*, reason IS NULL AS complete
FROM spans
LEFT JOIN _incomplete_steps USING (capture, step)
