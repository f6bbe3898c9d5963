-- communication_pieces: one row per execution of a piece of a communication op.
-- A replayed graph repeats its task keys and op keys, so those cannot place a piece. It then goes
-- to the latest op of its group that had started by then.
WITH ops AS (
    SELECT capture, op_key, seq AS op_id, start_ns, coalesce(group_hash, '') AS group_hash
    FROM _communication_ops
),

op_by_key AS (
    SELECT capture, op_key, max(op_id) AS op_id, max(group_hash) AS group_hash, count(*) AS ops
    FROM ops
    GROUP BY ALL
),

executions AS NOT MATERIALIZED (
    SELECT capture, task_key, start_ns, duration_ns FROM tasks WHERE task_key IS NOT NULL
),

pieces AS (
    SELECT
        described.* REPLACE (
            coalesce(described.start_ns, executions.start_ns) AS start_ns,
            coalesce(described.duration_ns, executions.duration_ns) AS duration_ns
        ),
        op_id, group_hash,
        coalesce(rows > 1 OR ops > 1, false) AS is_replayed
    FROM _classified_pieces AS described
    LEFT JOIN executions USING (capture, task_key)
    LEFT JOIN _repeated_tasks USING (capture, task_key)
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
