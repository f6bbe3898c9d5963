-- data_queue_batches: one row per batch, from its four lines, which come in any order.
SELECT
    capture, batch, lap,
    max(duration_ns) FILTER (series = 'get') AS get_ns,
    max(duration_ns) FILTER (series = 'push') AS push_ns,
    max(duration_ns) FILTER (series = 'total') AS total_ns,
    max(depth) AS depth,
    max(capacity) AS capacity
FROM (
    SELECT *, row_number() OVER (PARTITION BY capture, series, batch ORDER BY seq) AS lap
    FROM _queue_lines
)
GROUP BY ALL
