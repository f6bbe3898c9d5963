-- One row per communication op on one rank, with its transit and whom it waited for.
-- Where members may be missing and nothing names them, an op cannot take much longer than a larger
-- one of its type. The rest is a wait for an unknown rank, -1. It reads public tables only.
CREATE VIEW _op_transits AS
WITH ops AS (
    SELECT
        captures.run, captures.rank, capture, op_id, op.step, op.op_type, op.group_hash, size_bytes,
        op.start_ns, op.end_ns, op.duration_ns, collective_id, last_rank,
        op.kind = 'p2p' AS is_p2p,
        nullif(role, '') AS role,
        coalesce(transit_ns, op.duration_ns) AS seen_transit_ns,
        complete IS NOT true AND NOT is_p2p AND NOT regexp_matches(op.op_type, '(?i)all_?to_?all')
            AND coalesce(list_contains(ranks_seen, last_rank), true) AS may_hide_wait
    FROM communication_ops AS op
    JOIN captures USING (capture)
    LEFT JOIN (SELECT capture, op_id, collective_id, transit_ns, last_rank FROM collective_waits)
        USING (capture, op_id)
    LEFT JOIN communication_groups AS own_group
        ON captures.run = own_group.run AND op.group_hash = own_group.group_hash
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
)

SELECT
    ops.* EXCLUDE (seen_transit_ns, may_hide_wait, last_rank),
    coalesce(may_hide_wait AND seen_transit_ns > 4 * quickest_ns + 1_000_000, false) AS hides_wait,
    if(hides_wait, quickest_ns, seen_transit_ns) AS transit_ns,
    if(hides_wait, -1, coalesce(last_rank, rank)) AS last_rank
FROM ops
LEFT JOIN limits USING (run, group_hash, op_type, size_bytes)
