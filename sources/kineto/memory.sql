-- What PyTorch's allocator took and gave back on the device. Device type 0 is the host.
-- The allocator may number the devices differently from the kernels, so the busiest one counts.
CREATE TABLE allocations AS
SELECT
    event_id,
    start_ns AS time_ns,
    rare_args ->> 'Device Id' AS allocator_device,
    rare_args ->> 'Addr' AS address,
    try_cast(rare_args ->> 'Bytes' AS BIGINT) AS bytes,
    as_count(rare_args ->> 'Total Allocated') AS allocated_bytes,
    as_count(rare_args ->> 'Total Reserved') AS reserved_bytes
FROM timed
WHERE kind = 'memory' AND (rare_args ->> 'Device Type') != '0'
QUALIFY allocator_device = mode(allocator_device) OVER ();

CREATE VIEW memory_records AS
SELECT *, 'PyTorch' AS component
FROM allocations
WHERE allocated_bytes IS NOT NULL
ORDER BY time_ns, event_id;

CREATE VIEW operator_memory AS
WITH paired AS (
    SELECT
        *,
        CASE WHEN lead(bytes) OVER same_block < 0 THEN lead(time_ns) OVER same_block END AS freed_ns,
        lag(bytes) OVER same_block > 0 AS was_allocated
    FROM allocations
    WINDOW same_block AS (PARTITION BY address ORDER BY time_ns, event_id)
)
SELECT
    op.name, bytes AS size_bytes, time_ns AS allocation_ns,
    CASE WHEN address IS NOT NULL THEN freed_ns END AS release_ns,
    allocated_bytes, reserved_bytes
FROM paired
LEFT JOIN callers USING (event_id)
LEFT JOIN (SELECT event_id AS link_id, name FROM ops) AS op USING (link_id)
WHERE bytes > 0

UNION ALL BY NAME

SELECT -bytes AS size_bytes, time_ns AS release_ns
FROM paired
WHERE bytes < 0 AND address IS NOT NULL AND was_allocated IS NOT true
ORDER BY allocation_ns, release_ns, size_bytes
