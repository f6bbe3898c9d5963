-- memory_at_peak: one row per op and module. What predates the capture is found by subtraction,
-- since some of what was there at its start may have been released since.
WITH held AS (
    SELECT
        block.capture, module,
        coalesce(name, 'unknown') AS name,
        count(*) AS blocks,
        sum(size_bytes) AS size_bytes
    FROM _blocks_at_peak AS block
    LEFT JOIN (FROM _attributions WHERE connection_id IS NULL) AS place
        ON block.capture = place.capture AND allocation_ns = time_ns
    GROUP BY ALL
)

FROM held

UNION ALL BY NAME

SELECT capture, peak_bytes - coalesce(sum(held.size_bytes), 0) AS size_bytes
FROM _framework_peaks
LEFT JOIN held USING (capture)
GROUP BY capture, peak_bytes
HAVING peak_bytes != coalesce(sum(held.size_bytes), 0)
