-- Statistics of the duration_ns in `source` by (run, category, name), with exact quartiles.
-- quantile_cont would hold a whole job's rows in memory. This counts equal values and finds each
-- quartile's place by a running count, which can spill to disk.
CREATE MACRO duration_distribution(source) AS TABLE
WITH counted AS (
    SELECT run, category, name, duration_ns, count(*) AS times, min(rank) AS rank
    FROM query_table(source)
    WHERE duration_ns IS NOT NULL
    GROUP BY ALL
),

placed AS (
    SELECT
        *,
        sum(times) OVER (PARTITION BY run, category, name ORDER BY duration_ns)::BIGINT AS place
    FROM counted
),

totals AS (
    SELECT run, category, name, sum(times)::BIGINT AS calls, sum(times * duration_ns) AS total_ns
    FROM counted
    GROUP BY ALL
)

SELECT
    totals.*,
    total_ns / calls AS avg_ns,
    sqrt(sum(times * (duration_ns - total_ns / calls) ** 2) / nullif(calls - 1, 0)) AS stddev_ns,
    min(duration_ns) AS min_ns,
    _quantile(0.25::DOUBLE, duration_ns, place, calls) AS q1_ns,
    _quantile(0.5::DOUBLE, duration_ns, place, calls) AS median_ns,
    _quantile(0.75::DOUBLE, duration_ns, place, calls) AS q3_ns,
    max(duration_ns) AS max_ns,
    arg_min(rank, duration_ns) AS min_rank,
    arg_max(rank, duration_ns) AS max_rank
FROM placed
JOIN totals
    ON placed.run = totals.run
    AND placed.category IS NOT DISTINCT FROM totals.category
    AND placed.name IS NOT DISTINCT FROM totals.name
GROUP BY totals.run, totals.category, totals.name, calls, total_ns
