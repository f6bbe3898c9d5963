-- One row for each of the six ranks with the emptiest queue: its depth at up to 300 points.
WITH batches AS (
    SELECT
        rank, depth,
        row_number() OVER in_order AS place,
        ntile(300) OVER in_order AS point
    FROM of_run('data_queue_batches')
    WHERE depth IS NOT NULL
    WINDOW in_order AS (PARTITION BY rank ORDER BY lap, batch)
),

points AS (
    SELECT rank, point, min(place) AS place, round(avg(depth), 2) AS depth FROM batches GROUP BY ALL
)

SELECT rank, list(place ORDER BY place) AS batches, list(depth ORDER BY place) AS depths
FROM points
GROUP BY rank
HAVING count(*) > 1
ORDER BY avg(depth), rank
LIMIT 6
