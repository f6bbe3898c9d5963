-- One row per capture: its pipeline stage. Only the ranks of one stage run the same program.
CREATE TABLE _stages AS
WITH declared AS (
    SELECT capture, min(position) AS stage FROM parallel_groups WHERE role = 'pp' GROUP BY ALL
),

-- Without positions, the stages of a pipeline are taken to follow the order of its ranks.
p2p_positions AS (
    SELECT
        capture,
        arg_max(coalesce(position, if(starts_with(group_hash, 'stream '), NULL, place_among_seen)), (p2p_ops, group_hash))
            AS stage
    FROM _group_memberships
    JOIN (SELECT capture, run FROM captures) USING (capture)
    JOIN (
        SELECT run, group_hash, unnest(ranks_seen) AS rank, generate_subscripts(ranks_seen, 1) - 1 AS place_among_seen
        FROM communication_groups
    ) USING (run, group_hash, rank)
    WHERE p2p_ops > 0
    GROUP BY ALL
)

SELECT
    capture, run, captures.rank,
    coalesce(
        declared.stage,
        captures.rank // nullif(world_size // pipeline_parallel_size, 0),
        p2p_positions.stage, 0
    ) AS stage
FROM captures
LEFT JOIN declared USING (capture)
LEFT JOIN p2p_positions USING (capture)
