-- collectives: one row per communication op matched across ranks.
SELECT
    run, collective_id,
    mode(step ORDER BY collective_waits.rank) AS step,  -- offset captures number their steps apart
    max(name) AS name,
    max(op_type) AS op_type,
    kind, group_hash,
    count(*) AS members_seen,
    if(kind = 'p2p', greatest(2, count(*)), max(members_expected)) AS members_expected,
    transit_ns,
    sum(wait_ns) AS total_wait_ns,
    max(wait_ns) AS max_wait_ns,
    last_rank
FROM collective_waits
JOIN communication_groups USING (run, group_hash)
GROUP BY run, collective_id, kind, group_hash, transit_ns, last_rank
