-- One row per capture with a peak: a sentence on what holds the most then.
CREATE VIEW _peak_holders AS
SELECT
    capture,
    'At the peak, the most is held by ' || array_to_string(list(
        coalesce(name || as_place(module, NULL), 'what predates the capture') || ' (' || as_bytes(size_bytes) || ')'
        ORDER BY size_bytes DESC, name, module
    )[:3], ', ') || '.' AS holders
FROM memory_at_peak
GROUP BY capture
