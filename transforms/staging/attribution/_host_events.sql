-- The calls of _call_kinds and the points of _host_points, as numbers. A text is its hash, or 0.
CREATE VIEW _host_events AS
SELECT
    capture_number,
    coalesce(thread_id, 0) AS thread_id,
    start_ns, end_ns,
    false AS is_point,
    -1 AS connection_id,
    name_key AS name,
    coalesce(sequence_number, -1) AS sequence_number,
    coalesce(line_key, 0) AS stack_line,
    is_module, is_frame,
    is_backward AND NOT (starts_with(name, 'autograd::') AND sequence_number IS NULL) AS is_backward,
    is_torch_op, is_optimizer, may_be_range
FROM framework_calls
JOIN _call_kinds USING (kind, name)
JOIN _capture_order USING (capture)
LEFT JOIN _stack_lines USING (capture, call_stack_id)
WHERE end_ns IS NOT NULL AND (
    is_module OR is_frame OR is_backward OR is_torch_op OR is_optimizer OR may_be_range
    OR sequence_number IS NOT NULL
)

UNION ALL

SELECT
    capture_number, coalesce(thread_id, 0), time_ns, time_ns, true, connection_id, 0::UBIGINT, -1, 0::UBIGINT,
    false, false, false, false, false, false
FROM _host_points
JOIN _capture_order USING (capture)
WHERE time_ns IS NOT NULL AND connection_id IS NOT NULL
