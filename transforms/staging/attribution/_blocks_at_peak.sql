-- One row per block that was allocated within the capture, and is alive at its framework's peak.
-- The graph engine has an allocator of its own.
CREATE TABLE _blocks_at_peak AS
SELECT capture, name, size_bytes, allocation_ns
FROM operator_memory
JOIN _framework_peaks USING (capture)
WHERE allocation_ns <= time_ns AND coalesce(release_ns > time_ns, true) AND size_bytes > 0
    AND NOT starts_with(coalesce(name, ''), 'cann::')
