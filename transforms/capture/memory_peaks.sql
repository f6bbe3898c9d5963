-- memory_peaks: one row per memory component.
WITH peaks AS (
    SELECT
        capture, component,
        max(allocated_bytes) AS allocated_bytes,
        max(reserved_bytes) AS reserved_bytes,
        max(active_bytes) AS active_bytes
    FROM memory_records
    GROUP BY ALL
)

SELECT peaks.*, min(time_ns) AS time_ns
FROM peaks
JOIN memory_records AS record
    ON peaks.capture = record.capture
    AND peaks.component = record.component
    AND coalesce(peaks.allocated_bytes, peaks.reserved_bytes)
        = coalesce(record.allocated_bytes, record.reserved_bytes)
GROUP BY ALL
