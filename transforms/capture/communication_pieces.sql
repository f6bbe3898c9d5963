-- communication_pieces: one row per run of a piece of a communication op.
-- A replayed graph repeats task keys and op keys; such a run goes to the latest op of its name's
-- group that had started by then.
WITH ops AS (
    SELECT capture, op_key, seq AS op_id, start_ns, coalesce(group_hash, '') AS group_hash
    FROM _communication_ops
),

op_by_key AS (
    SELECT capture, op_key, max(op_id) AS op_id, max(group_hash) AS group_hash, count(*) AS ops
    FROM ops
    GROUP BY ALL
),

described AS (
    SELECT *
    FROM _communication_pieces
    SEMI JOIN (
        SELECT capture, max(seq) AS seq
        FROM _communication_pieces
        GROUP BY capture, coalesce(task_key, -1 - seq)
    ) USING (capture, seq)
),

task_runs AS (
    SELECT capture, task_key, start_ns, duration_ns FROM tasks WHERE task_key IS NOT NULL
),

replayed AS (
    SELECT capture, task_key, true AS is_replayed FROM task_runs GROUP BY ALL HAVING count(*) > 1
),

pieces AS (
    SELECT
        described.* REPLACE (
            coalesce(described.start_ns, task_runs.start_ns) AS start_ns,
            coalesce(described.duration_ns, task_runs.duration_ns) AS duration_ns,
            CASE
                WHEN transport = 'RDMA' OR link_type LIKE '%ROCE' THEN 'RDMA'
                WHEN link_type = 'ON_CHIP' THEN 'LOCAL'
                ELSE link_type
            END AS link_type
        ),
        op_id,
        group_hash,
        coalesce(is_replayed OR ops > 1, false) AS is_replayed
    FROM described
    LEFT JOIN task_runs USING (capture, task_key)
    LEFT JOIN replayed USING (capture, task_key)
    LEFT JOIN op_by_key USING (capture, op_key)
)

SELECT * FROM pieces WHERE NOT is_replayed

UNION ALL

SELECT replays.* REPLACE (ops.op_id AS op_id)
FROM (SELECT * FROM pieces WHERE is_replayed) AS replays
ASOF LEFT JOIN ops
    ON replays.capture = ops.capture
    AND replays.group_hash = ops.group_hash
    AND replays.start_ns >= ops.start_ns
