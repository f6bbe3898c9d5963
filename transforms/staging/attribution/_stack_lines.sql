-- One row per Python stack with a frame of the user's: the innermost such frame.
CREATE TABLE _stack_lines AS
WITH frames AS MATERIALIZED (SELECT DISTINCT frame FROM call_stacks)

SELECT capture, call_stack_id, trim(arg_min(frame, depth)) AS source_line, _text_hash(source_line) AS line_key
FROM call_stacks
SEMI JOIN (FROM frames WHERE _is_users_frame(trim(frame))) USING (frame)
GROUP BY capture, call_stack_id
