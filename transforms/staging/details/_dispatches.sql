-- One row per launch that is linked to a framework op: the innermost, should there be several.
CREATE TABLE _dispatches AS
SELECT
    capture, connection_id,
    max(start_ns) AS dispatch_ns,
    arg_max(name, start_ns) AS framework_op,
    arg_max(thread_id, start_ns) AS thread_id
FROM framework_calls
JOIN framework_links USING (capture, link_id)
WHERE kind = 'op'
GROUP BY ALL
