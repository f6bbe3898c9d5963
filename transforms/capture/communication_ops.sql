-- communication_ops: one row per communication op on one rank.
WITH peers AS (
    SELECT
        capture, op_id,
        max(dst_position) AS highest_peer,
        arg_max(dst_position, (duration_ns, dst_position))
            FILTER (_piece_activity(piece_type) = 'wait') AS waited_for_position,
        max(duration_ns) FILTER (_piece_activity(piece_type) = 'wait') AS waited_for_ns
    FROM communication_pieces
    WHERE dst_position != src_position AND duration_ns IS NOT NULL
    GROUP BY ALL
)

SELECT
    op.* REPLACE (coalesce(op.group_name, declared.group_name) AS group_name),
    coalesce(step, vendor_step) AS step,
    CASE WHEN direction IS NOT NULL THEN highest_peer END AS peer_position,
    waited_for_position, waited_for_ns,
    vendor_wait_ns / nullif(vendor_wait_ns + vendor_transit_ns, 0) AS vendor_wait_ratio
FROM _classified_ops AS op
LEFT JOIN (SELECT capture, op_id, step FROM kernel_details WHERE op_id IS NOT NULL)
    USING (capture, op_id)
LEFT JOIN peers USING (capture, op_id)
LEFT JOIN parallel_groups AS declared USING (capture, group_hash)
