-- One row per range that the user's code, or a library, opened on the host.
CREATE VIEW _named_ranges AS
SELECT capture, name, 'record_function' AS source, start_ns, end_ns FROM _user_ranges
UNION ALL
SELECT capture, message, 'mstx', start_ns, end_ns
FROM markers
WHERE duration_ns > 0 AND coalesce(domain, '') NOT IN ('mfu_flops', 'communication')
