-- links: one row per step, group and peer. A peer that cannot be named keeps its position.
SELECT
    capture, captures.run, step, traffic.group_hash, src_position, dst_position,
    if(dst_position = src_position, captures.rank, member.rank) AS dst_rank,
    link_type,
    sum(size_bytes) AS size_bytes,
    sum(transit_ns) AS transit_ns,
    sum(size_bytes) / nullif(sum(transit_ns), 0) AS gb_per_s
FROM _link_traffic AS traffic
JOIN captures USING (capture)
LEFT JOIN _group_members AS member
    ON captures.run = member.run
    AND traffic.group_hash = member.group_hash
    AND dst_position = member.position
GROUP BY ALL
