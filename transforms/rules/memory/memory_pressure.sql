-- title: The device's memory is nearly full
-- needs: memory_peaks.allocated_bytes, hardware.memory_bytes
-- advice: The allocator may have to free its cache in mid-step, and a longer batch may not fit.
--   Recompute activations, shard the optimizer's state, or make the micro-batch smaller.
-- A peak above the size shows that the size was assumed wrongly, and the device has twice as much.
WITH peaks AS (
    SELECT
        capture,
        greatest(max(reserved_bytes), max(allocated_bytes)) AS used_bytes,
        any_value(memory_bytes) * if(used_bytes > any_value(memory_bytes), 2, 1) AS size_bytes
    FROM memory_peaks
    JOIN hardware USING (capture)
    GROUP BY capture
)

SELECT
    capture,
    'medium' AS _priority,
    format(
        'At most {} is reserved, which is {} of the device''s {}.',
        as_bytes(used_bytes), as_percent(used_bytes / size_bytes), as_bytes(size_bytes)
    ) || coalesce(' ' || holders, '') AS evidence
FROM peaks
LEFT JOIN _peak_holders USING (capture)
WHERE used_bytes >= 0.9 * size_bytes
