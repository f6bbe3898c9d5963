-- One row per range that the user marked with its FLOPs, and its span on the device.
CREATE VIEW _flops_ranges AS
SELECT
    capture,
    try_cast(split_part(message, '-', 1) AS DOUBLE) AS flops,
    min(tasks.start_ns) AS start_ns,
    max(tasks.end_ns) AS end_ns
FROM markers
JOIN tasks USING (capture, connection_id)
WHERE domain = 'mfu_flops'
GROUP BY capture, connection_id, message
