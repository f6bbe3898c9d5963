-- One row per op that used a slow link, with the time by which the link lengthened it.
-- Traffic is known by step and group, so a group's ops share the excess by their transit.
CREATE VIEW _slow_link_excess AS
WITH by_link AS (
    SELECT capture, step, group_hash, sum(traffic.transit_ns * (1 - ratio)) AS link_ns
    FROM _link_traffic AS traffic
    JOIN link_health AS link USING (capture, link_type)
    LEFT JOIN (SELECT run, group_hash, position, rank AS peer FROM _group_members) USING (run, group_hash)
    WHERE slow AND size_class IS NOT NULL AND position = traffic.dst_position
        AND if(peer IS NULL, position = link.dst_position, peer = dst_rank)
    GROUP BY capture, step, group_hash, link_type, position
)

SELECT
    run, rank, capture, op_id, group_hash, end_ns,
    (link_ns * transit_ns / nullif(sum(transit_ns) OVER (PARTITION BY capture, step, group_hash), 0))::BIGINT
        AS excess_ns
FROM _op_transits
JOIN (SELECT capture, step, group_hash, max(link_ns) AS link_ns FROM by_link GROUP BY ALL)
    USING (capture, step, group_hash)
