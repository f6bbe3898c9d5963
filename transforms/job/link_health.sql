-- link_health: one row per link. Small packets are slower on any link, so each class of packet
-- size is compared with its own median.
WITH by_class AS (
    SELECT
        capture, captures.run,
        member.rank AS dst_rank,
        CASE WHEN member.rank IS NULL THEN traffic.dst_position END AS dst_position,
        link_type, size_class,
        sum(size_bytes) AS size_bytes,
        sum(transit_ns) AS transit_ns
    FROM _link_traffic AS traffic
    ANTI JOIN (FROM _incomplete_steps WHERE has_other_steps) USING (capture, step)
    JOIN captures USING (capture)
    LEFT JOIN _group_members AS member
        ON captures.run = member.run
        AND traffic.group_hash = member.group_hash
        AND traffic.dst_position = member.position
    WHERE size_class IS NOT NULL AND link_type != 'LOCAL' AND transit_ns > 0 AND size_bytes > 0
    GROUP BY ALL
),

against_median AS (
    SELECT
        *,
        size_bytes / median(size_bytes / transit_ns) OVER (PARTITION BY run, link_type, size_class)
            AS expected_ns
    FROM by_class
),

per_link AS (
    SELECT
        capture, run, dst_rank, dst_position, link_type,
        sum(size_bytes) AS size_bytes,
        sum(transit_ns) AS transit_ns,
        sum(expected_ns ORDER BY size_class) AS expected_ns
    FROM against_median
    GROUP BY ALL
)

SELECT
    *,
    size_bytes / transit_ns AS gb_per_s,
    size_bytes / expected_ns AS median_gb_per_s,
    expected_ns / transit_ns AS ratio,
    ratio < 0.8 AS slow,
    greatest(0, transit_ns - expected_ns) AS excess_ns
FROM per_link
