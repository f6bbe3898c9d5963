-- One row per Python stack with a frame of the user's: the innermost such frame.
-- A filter on an aggregate stays above the grouping, so each distinct frame is judged once.
CREATE TABLE _stack_lines AS
SELECT capture, call_stack_id, trim(arg_min(frame, depth)) AS source_line, _text_hash(source_line) AS line_key
FROM call_stacks
SEMI JOIN (SELECT frame FROM call_stacks GROUP BY frame HAVING _is_users_frame(trim(any_value(frame))))
    USING (frame)
GROUP BY capture, call_stack_id
