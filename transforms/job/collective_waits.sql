-- collective_waits: one row per rank in a matched communication op.
-- Members finish together, so the one with the shortest duration arrived last. If some members
-- were not profiled, one of those may have come later still. The suspect is the peer that any
-- profiled member waited longest for. Every op has some such waits, so the suspect is blamed only
-- if the last profiled member waited for half its time, or for a tenth while most name that peer.
WITH ops AS (
    SELECT
        run, collective_id, op.*,
        if(kind = 'p2p', 2, members_expected) AS members_expected,
        awaited.awaited_rank
    FROM communication_ops AS op
    JOIN (SELECT capture, run FROM captures) USING (capture)
    JOIN _matches USING (run, rank, op_id)
    JOIN communication_groups USING (run, group_hash)
    LEFT JOIN (
        SELECT run, group_hash, position AS waited_for_position, rank AS awaited_rank
        FROM _group_members
    ) AS awaited USING (run, group_hash, waited_for_position)
),

unseen_peers AS (
    SELECT run, collective_id, arg_max(awaited_rank, (waited_for_ns, awaited_rank)) AS unseen_rank
    FROM ops
    -- A profiled rank is not blamed for an op that lies outside its capture.
    ANTI JOIN (SELECT run, unnest(ranks_seen) AS awaited_rank FROM communication_groups)
        USING (run, awaited_rank)
    WHERE awaited_rank IS NOT NULL
    GROUP BY ALL
),

matched AS (
    SELECT
        run, collective_id,
        count(*) < max(members_expected) AS is_incomplete,
        min(duration_ns) AS shortest_ns,
        -quantile_disc(-duration_ns, 0.5) AS upper_median_ns,
        arg_min(rank, (duration_ns, rank)) AS last_seen_rank,
        arg_min_null(waited_for_ns, (duration_ns, rank)) AS last_seen_wait_ns,
        unseen_rank,
        count(*) FILTER (awaited_rank = unseen_rank) > greatest(1, count(*) / 2) AS most_agree
    FROM ops
    LEFT JOIN unseen_peers USING (run, collective_id)
    GROUP BY ALL
),

judged AS (
    SELECT
        *,
        is_incomplete
            AND unseen_rank IS NOT NULL
            AND last_seen_wait_ns * if(most_agree, 10, 2) >= shortest_ns AS waits_for_unseen,
        if(waits_for_unseen, unseen_rank, last_seen_rank) AS last_rank,
        if(waits_for_unseen, greatest(0, shortest_ns - last_seen_wait_ns), shortest_ns) AS transit_ns
    FROM matched
)

SELECT
    ops.*, transit_ns, last_rank,
    duration_ns - transit_ns AS wait_ns,
    greatest(0, upper_median_ns - duration_ns) AS late_ns
FROM ops
JOIN judged USING (run, collective_id)
