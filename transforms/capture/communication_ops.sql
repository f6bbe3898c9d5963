-- communication_ops: one row per communication op on one rank.
WITH pieces AS (
    -- The wait that ends an RDMA transfer is transit, and says nothing of a late peer.
    SELECT *, _piece_activity(piece_type) = 'wait' AND ends_transfer IS NULL AS waits
    FROM communication_pieces
    LEFT JOIN (
        SELECT DISTINCT capture, op_id, dst_position, wait_start_ns AS start_ns, true AS ends_transfer
        FROM _rdma_transfers
    ) USING (capture, op_id, dst_position, start_ns)
),

peers AS (
    SELECT
        capture, op_id,
        max(dst_position) AS highest_peer,
        min(dst_position) AS lowest_peer,
        arg_max(dst_position, (duration_ns, dst_position))
            FILTER (waits) AS waited_for_position,
        max(duration_ns) FILTER (waits) AS waited_for_ns
    FROM pieces
    WHERE dst_position != src_position AND duration_ns IS NOT NULL
    GROUP BY ALL
)

SELECT
    op.* REPLACE (coalesce(op.group_name, declared.group_name) AS group_name),
    coalesce(step, vendor_step) AS step,
    CASE
        WHEN direction IS NOT NULL OR kind = 'p2p' AND lowest_peer = highest_peer THEN highest_peer
    END AS peer_position,
    waited_for_position, waited_for_ns,
    vendor_wait_ns / nullif(vendor_wait_ns + vendor_transit_ns, 0) AS vendor_wait_ratio
FROM _classified_ops AS op
LEFT JOIN (SELECT capture, op_id, step FROM kernel_details WHERE op_id IS NOT NULL)
    USING (capture, op_id)
LEFT JOIN peers USING (capture, op_id)
LEFT JOIN parallel_groups AS declared USING (capture, group_hash)
