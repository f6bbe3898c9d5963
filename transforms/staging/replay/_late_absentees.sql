-- One row per rank without figures of its own for which the others wait; -1 if nothing names it.
-- A wait across the stages of a pipeline is the schedule's, and one behind a slow link is the link's.
CREATE TABLE _late_absentees AS
WITH pipelines AS (
    SELECT run FROM _op_transits WHERE is_p2p AND _role_kind(role) IS NULL
    UNION SELECT run FROM _stages WHERE stage > 0
    UNION SELECT run FROM captures WHERE pipeline_parallel_size > 1
),

unseen_waits AS (
    SELECT
        run, group_hash, last_rank,
        greatest(0, min(duration_ns - transit_ns) - coalesce(max(excess_ns), 0)) AS wait_ns
    FROM _op_transits AS op
    SEMI JOIN (SELECT capture, own_step AS step FROM _rank_steps) USING (capture, step)
    ANTI JOIN (SELECT run, rank AS last_rank FROM step_breakdown JOIN captures USING (capture, rank) WHERE computing_ns > 0)
        USING (run, last_rank)
    LEFT JOIN (SELECT capture, op_id, excess_ns FROM _slow_link_excess) USING (capture, op_id)
    WHERE rank != last_rank AND (_role_kind(role) IS NOT NULL OR run NOT IN (FROM pipelines))
    GROUP BY run, group_hash, last_rank, coalesce(collective_id, hash(rank, op_id))
),

-- Several groups may wait side by side for ranks that nothing names.
by_rank AS (
    SELECT run, last_rank AS rank, if(last_rank = -1, max(wait_ns), sum(wait_ns)) AS wait_ns
    FROM (SELECT run, last_rank, sum(wait_ns) AS wait_ns FROM unseen_waits GROUP BY run, last_rank, group_hash)
    GROUP BY run, last_rank
)

SELECT
    run, rank,
    wait_ns::BIGINT AS wait_ns,
    CASE
        WHEN status IS NULL THEN 'not_profiled'
        WHEN status = 'failed' THEN 'failed_to_load'
        ELSE 'unexplained'
    END AS cause
FROM by_rank
JOIN runs USING (run)
LEFT JOIN (SELECT run, rank, status FROM captures) USING (run, rank)
WHERE wait_ns > 0.03 * step_ns * steps
