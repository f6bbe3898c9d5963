-- One row per communication op in a group of several, as numbers; -1 stands for unknown.
-- A channel is a series of ops that its members run in one order: a group's collectives, or what one
-- rank sends to another. It must not read the step, which a rank may borrow from its partners.
-- A kernel that communicates is matched as an op, whose op_id is minus its kernel_id.
CREATE TABLE _ops_to_match AS
WITH positions AS (
    SELECT run, group_hash, rank, min(position) AS position FROM _group_members GROUP BY ALL
),

ops AS (
    SELECT
        run, op.rank, op_id, group_hash, op.start_ns, op.end_ns, op_type,
        members_expected AS members,
        own.position,
        kind = 'p2p' AS is_p2p,
        CASE _p2p_direction(op_type) WHEN 'send' THEN 1 WHEN 'receive' THEN -1 ELSE 0 END AS direction,
        _index_in_name(name) AS name_index,
        CASE WHEN is_p2p THEN coalesce(peer.rank, sum_of_pair - op.rank) END AS peer_rank
    FROM communication_ops AS op
    JOIN (SELECT capture, run FROM captures) USING (capture)
    JOIN (
        SELECT
            run, group_hash, members_expected,
            CASE WHEN members_expected = 2 AND len(ranks_seen) = 2 THEN ranks_seen[1] + ranks_seen[2] END
                AS sum_of_pair
        FROM communication_groups
    ) USING (run, group_hash)
    LEFT JOIN positions AS own USING (run, group_hash, rank)
    LEFT JOIN (SELECT run, group_hash, position AS peer_position, rank FROM _group_members) AS peer
        USING (run, group_hash, peer_position)
    WHERE members_expected > 1 AND op.end_ns IS NOT NULL

    UNION ALL BY NAME

    SELECT
        run, rank, -kernel_id AS op_id, 'kernels of ' || group_key AS group_hash, start_ns, end_ns,
        op_type, 0 AS members, false AS is_p2p, 0 AS direction
    FROM _fused_kernels
),

channels AS (
    SELECT
        *,
        CASE
            WHEN NOT is_p2p THEN 0
            WHEN peer_rank IS NULL THEN -1
            WHEN direction != 0 THEN 2 + hash(if(direction = 1, [rank, peer_rank], [peer_rank, rank])) // 4
            WHEN members = 2 THEN 1
            ELSE -1
        END::BIGINT AS channel
    FROM ops
),

-- The index in a name survives the loss of other rows, but only counts one channel if it is alone.
indexed AS (
    SELECT
        run, group_hash, rank,
        count(DISTINCT name_index) = count(*) AND NOT bool_or(is_p2p) AS has_indices
    FROM ops
    GROUP BY ALL
)

SELECT
    run,
    _text_hash(group_hash) AS group_key,
    rank, op_id, start_ns, end_ns, members, is_p2p, direction, channel,
    if(has_indices, name_index, row_number() OVER (
        PARTITION BY run, group_hash, rank, channel ORDER BY start_ns, op_id
    ) - 1) AS place,
    _text_hash(if(is_p2p, NULL, op_type)) AS op_type,
    coalesce(position, -1) AS position,
    coalesce(peer_rank, -1) AS peer_rank,
    coalesce(_is_rooted(op_type), false) AS is_rooted,
    is_rooted OR direction != 0 AS may_end_apart,  -- a sender need not wait for its receivers
    regexp_matches(group_hash, '^(stream|kernels of any) ') AS is_guessed,  -- it may be several groups
    0::BIGINT AS "row"
FROM channels
JOIN indexed USING (run, group_hash, rank)
