-- One row per holder of memory at the peak of the fullest rank, the largest first.
WITH peaks AS (
    SELECT capture, rank, sum(size_bytes) AS peak_bytes, min(sum(size_bytes)) OVER () AS least_bytes
    FROM of_run('memory_at_peak')
    GROUP BY capture, rank
    ORDER BY peak_bytes DESC, rank
    LIMIT 1
)

SELECT rank, name, module, blocks, size_bytes, peak_bytes, least_bytes
FROM of_run('memory_at_peak')
JOIN peaks USING (capture, rank)
ORDER BY size_bytes DESC, name, module
