-- `capture` and `outside_ns`: the time that some row of `spans` covers and no row of `covers` does.
-- Both name a table or CTE with capture, start_ns and end_ns. Overlapping spans count once.
CREATE MACRO time_outside(spans, covers) AS TABLE
WITH _edges AS (
    SELECT capture, unnest([start_ns, end_ns]) AS time_ns, unnest([1, -1]) AS opens, 0 AS hides
    FROM query_table(spans)
    WHERE end_ns >= start_ns
    UNION ALL
    SELECT capture, unnest([start_ns, end_ns]), 0, unnest([1, -1])
    FROM query_table(covers)
    SEMI JOIN (SELECT DISTINCT capture FROM query_table(spans)) USING (capture)
    WHERE end_ns > start_ns
),

_stretches AS (
    SELECT
        capture,
        sum(opens) OVER so_far > 0 AND sum(hides) OVER so_far = 0 AS counts,
        lead(time_ns) OVER so_far - time_ns AS length_ns
    FROM _edges
    WINDOW so_far AS (PARTITION BY capture ORDER BY time_ns ROWS UNBOUNDED PRECEDING)
)

SELECT capture, sum(CASE WHEN counts THEN length_ns ELSE 0 END)::BIGINT AS outside_ns
FROM _stretches
GROUP BY ALL
