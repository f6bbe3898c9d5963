-- One row per capture with memory records: the peak of its framework's allocator.
CREATE VIEW _framework_peaks AS
SELECT capture, component, allocated_bytes AS peak_bytes, reserved_bytes AS reserved_peak_bytes, time_ns
FROM memory_peaks
WHERE component IN ('PTA', 'PyTorch', 'MindSpore') AND allocated_bytes IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY capture ORDER BY allocated_bytes DESC, component) = 1
