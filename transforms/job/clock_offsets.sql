-- clock_offsets: one row per rank with data. The ranks of a host share its clock, so they take
-- their median offset, unless they lie further apart than the ends of one op can.
WITH tied AS (
    SELECT run, rank, offset_ns, error_ns, coalesce(host_id, host, rank::VARCHAR) AS host
    FROM _clocks
    JOIN captures USING (run, rank)
    QUALIFY base_rank = min(rank) OVER (PARTITION BY run)
),

by_host AS (
    SELECT
        run, rank, error_ns,
        if(
            max(offset_ns) OVER own - min(offset_ns) OVER own <= 400_000,
            quantile_disc(offset_ns, 0.5) OVER own, offset_ns
        ) AS offset_ns
    FROM tied
    WINDOW own AS (PARTITION BY run, host)
)

SELECT
    run, rank, by_host.error_ns,
    by_host.offset_ns - first(by_host.offset_ns) OVER (PARTITION BY run ORDER BY rank) AS offset_ns
FROM _clocks
LEFT JOIN by_host USING (run, rank)
