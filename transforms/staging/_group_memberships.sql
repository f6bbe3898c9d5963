-- _group_memberships: one row per communication group that the capture took part in.
WITH positions AS (
    SELECT DISTINCT capture, group_hash, src_position, dst_position
    FROM communication_pieces
    JOIN communication_ops USING (capture, op_id)
    UNION
    SELECT capture, group_hash, src_position, dst_position FROM _link_traffic
),

observed AS (
    SELECT
        capture, group_hash,
        mode(src_position ORDER BY src_position) AS position,
        max(greatest(src_position, dst_position)) + 1 AS least_size
    FROM positions
    WHERE greatest(src_position, dst_position) < 1e6
    GROUP BY ALL
),

used AS (
    SELECT
        capture, group_hash,
        max(group_name) AS group_name,
        max(group_size) FILTER (group_size < 1e6) AS group_size,
        count(*) AS ops,
        count(*) FILTER (kind = 'p2p') AS p2p_ops
    FROM communication_ops
    WHERE group_hash IS NOT NULL
    GROUP BY ALL
)

SELECT
    used.*,
    coalesce(declared.position, observed.position) AS position,
    coalesce(len(global_ranks), greatest(group_size, least_size, 1)) AS least_size,
    coalesce(len(global_ranks), group_size, observed.least_size) IS NOT NULL AS shows_size
FROM used
LEFT JOIN observed USING (capture, group_hash)
LEFT JOIN parallel_groups AS declared USING (capture, group_hash)
