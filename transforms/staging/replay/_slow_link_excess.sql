-- One row per op that used a slow link, with the time by which the link lengthened it.
-- Traffic is known by group, so a group's ops share the excess by their transit. A kernel
-- that communicates records none, and is compared with those that cross no slow link.
CREATE TABLE _slow_link_excess AS
WITH by_link AS (
    SELECT capture, group_hash, sum(traffic.transit_ns * (1 - ratio)) AS link_ns
    FROM _link_traffic AS traffic
    JOIN link_health AS link USING (capture, link_type)
    LEFT JOIN (SELECT run, group_hash, position, rank AS peer FROM _group_members) USING (run, group_hash)
    WHERE slow AND size_class IS NOT NULL AND position = traffic.dst_position
        AND if(peer IS NULL, position = link.dst_position, peer = dst_rank)
    GROUP BY capture, group_hash, link_type, position
),

crossings AS (
    SELECT DISTINCT sender.run, collective_id, true AS crosses_slow_link
    FROM kernel_waits AS sender
    JOIN (SELECT capture, dst_rank FROM link_health WHERE slow) USING (capture)
    SEMI JOIN (SELECT run, collective_id, rank AS dst_rank FROM kernel_waits) USING (run, collective_id, dst_rank)
),

fused AS (
    SELECT run, rank, capture, kernel_id, name, transit_ns, crosses_slow_link
    FROM kernel_waits
    SEMI JOIN (FROM link_health WHERE slow) USING (run)
    LEFT JOIN crossings USING (run, collective_id)
)

SELECT
    run, rank, capture, op_id, group_hash, end_ns,
    (link_ns * transit_ns / nullif(sum(transit_ns) OVER (PARTITION BY capture, group_hash), 0))::BIGINT
        AS excess_ns
FROM _op_transits
JOIN (SELECT capture, group_hash, max(link_ns) AS link_ns FROM by_link GROUP BY ALL)
    USING (capture, group_hash)

UNION ALL BY NAME

SELECT run, fused.rank, capture, end_ns, (transit_ns - usual_ns)::BIGINT AS excess_ns
FROM (
    SELECT *, median(transit_ns) FILTER (crosses_slow_link IS NOT true) OVER (PARTITION BY run, name) AS usual_ns
    FROM fused
) AS fused
JOIN kernel_details USING (capture, kernel_id)
WHERE crosses_slow_link AND excess_ns > 0
