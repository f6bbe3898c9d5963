-- communication_ops: one row per communication op on one rank.
-- The vendor's analysis of an op is found by name and order: its start is not the op's own.
WITH timed AS (
    SELECT
        op.* REPLACE (placed.step AS step, placed.op_type AS op_type),
        op_id,
        row_number() OVER (PARTITION BY op.capture, op.name ORDER BY op.start_ns) AS lap
    FROM _communication_ops AS op
    JOIN kernel_details AS placed ON op.capture = placed.capture AND op.seq = op_id
),

analysed AS (
    SELECT
        *,
        row_number() OVER (PARTITION BY capture, name ORDER BY start_ns) AS lap,
        row_number() OVER (PARTITION BY capture ORDER BY start_ns, name) - 1 AS op_id
    FROM _vendor_communication
),

ops AS (
    SELECT * FROM timed
    UNION ALL BY NAME
    SELECT capture, op_id, lap, step, name, type_in_name(name) AS op_type, start_ns, duration_ns
    FROM analysed
    ANTI JOIN timed USING (capture)
),

peers AS (
    SELECT
        capture,
        op_id,
        max(dst_position) AS peer_position,
        arg_max(dst_position, (duration_ns, dst_position)) FILTER (piece_type = 'Notify_Wait')
            AS waited_for_position,
        max(duration_ns) FILTER (piece_type = 'Notify_Wait') AS waited_for_ns
    FROM communication_pieces
    WHERE dst_position != src_position AND duration_ns IS NOT NULL
    GROUP BY ALL
),

-- Level 0 text has only the three digits in the op's name; the metadata may complete them.
hashes_by_digits AS (
    SELECT capture, right(group_hash, 3) AS digits, any_value(group_hash) AS declared_hash
    FROM parallel_groups
    GROUP BY ALL
    HAVING count(*) = 1
),

grouped AS (
    SELECT
        ops.* REPLACE (
            coalesce(ops.group_hash, analysed.group_hash, declared_hash, group_in_name(ops.name))
                AS group_hash
        ),
        analysed.transit_ns AS vendor_transit_ns,
        analysed.wait_ns AS vendor_wait_ns,
        analysed.synchronization_ns AS vendor_synchronization_ns,
        analysed.idle_ns AS vendor_idle_ns
    FROM ops
    LEFT JOIN analysed USING (capture, name, lap)
    LEFT JOIN hashes_by_digits
        ON ops.capture = hashes_by_digits.capture AND digits = group_in_name(ops.name)
)

SELECT
    grouped.* REPLACE (coalesce(grouped.group_name, declared.group_name) AS group_name),
    CASE WHEN is_p2p(name) THEN 'p2p' ELSE 'collective' END AS kind,
    try(element_count * element_bytes(data_type)) AS size_bytes,
    CASE WHEN regexp_matches(name, '(?i)^hcom_(send|receive)') THEN peer_position END
        AS peer_position,
    waited_for_position,
    waited_for_ns,
    vendor_wait_ns / nullif(vendor_wait_ns + vendor_transit_ns, 0) AS vendor_wait_ratio
FROM grouped
LEFT JOIN peers USING (capture, op_id)
LEFT JOIN parallel_groups AS declared USING (capture, group_hash)
