-- host_call_statistics: one row per host API at one level, over the ranks of a run.
-- Sums come from api_statistics, which every rank has. Quartiles need every single call.
WITH own_calls AS (
    SELECT run, host_calls.rank, host_calls.level AS category, name, duration_ns
    FROM host_calls
    JOIN captures USING (capture)
),

sums AS (
    SELECT
        run, api.level, name,
        sum(calls) AS calls,
        sum(total_ns) AS total_ns,
        min(min_ns) AS min_ns,
        max(max_ns) AS max_ns
    FROM api_statistics AS api
    JOIN captures USING (capture)
    GROUP BY ALL
)

SELECT
    sums.*,
    sums.total_ns / sums.calls AS avg_ns,
    stddev_ns, q1_ns, median_ns, q3_ns, min_rank, max_rank,
    sums.total_ns / nullif(sum(sums.total_ns) OVER (PARTITION BY sums.run, level), 0) AS share
FROM sums
LEFT JOIN duration_distribution(own_calls) AS spread
    ON sums.run = spread.run
    AND level = category
    AND sums.name = spread.name
    AND sums.calls = spread.calls
