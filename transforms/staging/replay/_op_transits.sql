-- One row per communication op on one rank, with its transit and whom it waited for.
-- Where members may be missing and no piece names them, an op cannot take much longer than a larger
-- one of its type, or than its like in the groups that are whole. The rest is a wait for the one
-- missing rank, or else for an unknown one, -1. It reads public tables only.
CREATE TABLE _op_transits AS
WITH known_groups AS (
    SELECT
        run, group_hash, complete, members_expected,
        nullif(role, '') AS role,
        len(ranks_missing) = 0 AS misses_none,
        if(len(ranks_missing) = 1 AND len(ranks_seen) + 1 = members_expected, ranks_missing[1], -1)
            AS missing_rank
    FROM communication_groups
),

ops AS (
    SELECT
        captures.run, captures.rank, capture, op_id, op.step, op.op_type, op.group_hash, size_bytes,
        op.start_ns, op.end_ns, op.duration_ns, collective_id, last_rank,
        op.kind = 'p2p' AS is_p2p,
        CASE WHEN is_p2p THEN _p2p_direction(op.op_type) IS NULL AND misses_none END AS may_have_two_partners,
        role, complete, members_expected,
        coalesce(missing_rank, -1) AS missing_rank,
        coalesce(transit_ns, op.duration_ns) AS seen_transit_ns,
        complete IS NOT true AND NOT is_p2p AND NOT regexp_matches(op.op_type, '(?i)all_?to_?all')
            AND (last_rank IS NULL OR seen_rank IS NOT NULL) AS may_hide_wait
    FROM communication_ops AS op
    JOIN captures USING (capture)
    LEFT JOIN (SELECT capture, op_id, collective_id, transit_ns, last_rank FROM collective_waits)
        USING (capture, op_id)
    LEFT JOIN known_groups AS own_group
        ON captures.run = own_group.run AND op.group_hash = own_group.group_hash
    LEFT JOIN (
        SELECT DISTINCT run, group_hash, unnest(ranks_seen) AS seen_rank
        FROM communication_groups
        WHERE complete IS NOT true
    ) AS seen ON captures.run = seen.run AND op.group_hash = seen.group_hash AND last_rank = seen_rank
    WHERE op.end_ns IS NOT NULL
),

limits AS (
    SELECT
        run, group_hash, op_type, size_bytes,
        min(min(seen_transit_ns)) OVER (PARTITION BY run, group_hash, op_type ORDER BY size_bytes DESC)
            AS quickest_ns
    FROM ops
    WHERE may_hide_wait AND size_bytes > 0
    GROUP BY run, group_hash, op_type, size_bytes
),

in_whole_groups AS (
    SELECT
        run, role, op_type, members_expected,
        coalesce(size_bytes, 0) AS size,
        quantile_disc(seen_transit_ns, 0.9) AS usual_ns
    FROM ops
    SEMI JOIN (FROM communication_groups WHERE complete IS NOT true) USING (run)
    WHERE complete AND NOT is_p2p
    GROUP BY ALL
)

SELECT
    op.* EXCLUDE (seen_transit_ns, may_hide_wait, last_rank, complete, members_expected, missing_rank, size),
    coalesce(may_hide_wait AND seen_transit_ns > 1_000_000 + least(4 * quickest_ns, 2 * usual_ns), false)
        AS hides_wait,
    if(hides_wait, least(quickest_ns, usual_ns), seen_transit_ns) AS transit_ns,
    if(hides_wait, missing_rank, coalesce(last_rank, rank)) AS last_rank
FROM (SELECT *, coalesce(size_bytes, 0) AS size FROM ops) AS op
LEFT JOIN limits USING (run, group_hash, op_type, size_bytes)
LEFT JOIN in_whole_groups USING (run, role, op_type, members_expected, size)
