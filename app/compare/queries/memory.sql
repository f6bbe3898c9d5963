-- One row for the allocator's peak on the fullest of the chosen ranks, and one for each op that holds a part.
WITH fullest AS (
    FROM memory_at_peak
    WHERE job = $job AND run = $run AND coalesce(list_contains($ranks, rank), true)
),

holders AS (
    FROM fullest
    WHERE rank = (SELECT rank FROM fullest GROUP BY rank ORDER BY sum(size_bytes) DESC, rank LIMIT 1)
)

SELECT if(grouping(name) = 1, 'peak', coalesce(name, 'before the capture')) AS holder, sum(size_bytes) AS size_bytes
FROM holders
GROUP BY ROLLUP (name)
HAVING count(*) > 0
