-- One row per step that work can be placed in by its time.
-- Without marks, the rows that name their step show where it is for those that do not.
CREATE VIEW _step_spans AS
SELECT capture_number, step, start_ns, end_ns, is_marked
FROM (
    SELECT capture, step, start_ns, end_ns, true AS is_marked FROM _step_marks
    UNION ALL
    SELECT capture, step, start_ns, end_ns, false FROM _given_steps
    UNION ALL
    SELECT capture, step, min(start_ns), max(end_ns), false
    FROM _executions
    ANTI JOIN _step_marks USING (capture)
    WHERE step IS NOT NULL
    GROUP BY capture, step
)
JOIN _capture_order USING (capture)
WHERE start_ns IS NOT NULL
