-- api_statistics: one row per host API at one level.
-- The vendor's own summary stands in only where a capture has no calls.
SELECT
    capture, level, name,
    count(*) AS calls,
    sum(duration_ns) AS total_ns,
    avg(duration_ns) AS avg_ns,
    min(duration_ns) AS min_ns,
    max(duration_ns) AS max_ns,
    var_pop(duration_ns) AS variance_ns2
FROM host_calls
WHERE duration_ns IS NOT NULL
GROUP BY ALL

UNION ALL

SELECT
    capture, level, name,
    sum(calls),
    sum(total_ns),
    sum(total_ns) / sum(calls),
    min(min_ns),
    max(max_ns),
    sum(calls * (variance_ns2 + (total_ns / calls - mean_ns) ** 2)) / sum(calls)
FROM (
    SELECT *, sum(total_ns) OVER api / sum(calls) OVER api AS mean_ns
    FROM _vendor_api_statistics
    ANTI JOIN host_calls USING (capture)
    WHERE calls > 0
    WINDOW api AS (PARTITION BY capture, level, name)
)
GROUP BY ALL
