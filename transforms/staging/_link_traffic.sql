-- _link_traffic: one row per step, link and class of packet size.
-- The vendor's matrix stands in for link types that have no timed transfers. For RDMA it comes
-- first, because the pieces time those transfers only roughly.
WITH transfers AS (
    SELECT
        capture, op.step, group_hash, src_position,
        coalesce(dst_position, src_position) AS dst_position,
        if(coalesce(dst_position, src_position) = src_position, 'LOCAL', _link_kind(link_type))
            AS link_type,
        piece.size_bytes AS packet_bytes,
        piece.size_bytes,
        piece.duration_ns AS transit_ns
    FROM communication_pieces AS piece
    JOIN communication_ops AS op USING (capture, op_id)
    WHERE _piece_activity(piece_type) = 'transfer'
        AND piece.size_bytes IS NOT NULL
        AND piece.duration_ns IS NOT NULL
),

vendor AS (
    SELECT * EXCLUDE (job, rank) REPLACE (_link_kind(link_type) AS link_type) FROM _vendor_links
),

mean_packets AS (
    SELECT
        capture, step, group_hash,
        _link_kind(link_type) AS link_type,
        sum(size_bytes) / nullif(sum(packets), 0) AS bytes
    FROM communication_bandwidth
    GROUP BY ALL
),

traffic AS (
    SELECT * FROM transfers

    UNION ALL BY NAME

    SELECT vendor.*, coalesce(bytes, size_bytes) AS packet_bytes
    FROM vendor
    ANTI JOIN (SELECT DISTINCT capture, link_type FROM transfers) USING (capture, link_type)
    LEFT JOIN mean_packets USING (capture, step, group_hash, link_type)

    UNION ALL BY NAME

    SELECT rdma.*, step, group_hash, 'RDMA' AS link_type
    FROM _rdma_transfers AS rdma
    ANTI JOIN (FROM vendor WHERE link_type = 'RDMA') USING (capture)
    JOIN communication_ops USING (capture, op_id)
)

SELECT
    capture, step, group_hash, src_position, dst_position, link_type,
    CASE WHEN packet_bytes >= 1e6 THEN floor(log2(packet_bytes / 1e6) / 2) END AS size_class,
    sum(size_bytes) AS size_bytes,
    sum(transit_ns) AS transit_ns
FROM traffic
GROUP BY ALL
