-- One row per capture: its pipeline stage. Only the ranks of one stage run the same program.
CREATE VIEW _stages AS
WITH declared AS (
    SELECT capture, min(position) AS stage FROM parallel_groups WHERE role = 'pp' GROUP BY ALL
),

p2p_positions AS (
    SELECT capture, arg_max(position, (p2p_ops, group_hash)) AS stage
    FROM _group_memberships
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
