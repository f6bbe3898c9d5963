-- One row per execution of a kernel or communication op, with the key of its description.
-- Its rowid identifies it.
-- A replayed graph repeats its task ids. Its executions pair with their descriptions in order if
-- there are equally many of each. Otherwise the last description serves for all.
CREATE TABLE _executions AS
WITH descriptions AS (
    SELECT
        capture, task_key,
        seq AS kernel_seq,
        description, counter_key, kind, model_id, iteration_id, is_twin,
        coalesce(later, 0) AS later  -- how many descriptions of the same task follow
    FROM _described_kernels
    LEFT JOIN (
        SELECT capture, task_key, seq, row_number() OVER (PARTITION BY capture, task_key ORDER BY seq DESC) - 1 AS later
        FROM _kernels
        SEMI JOIN _redescribed_tasks USING (capture, task_key)
    ) USING (capture, task_key, seq)
    WHERE task_key IS NOT NULL
),

ran AS NOT MATERIALIZED (
    SELECT
        capture, task_key, seq, start_ns, end_ns, duration_ns, stream_id, task_id, context_id,
        model_id, iteration_id, connection_id
    FROM tasks
    WHERE task_key IS NOT NULL AND _is_run(group_kind, context_id)
),

repeated AS (FROM _repeated_tasks WHERE runs > 1),

executions AS (
    SELECT *, 0 AS later, false AS is_replay FROM ran ANTI JOIN repeated USING (capture, task_key)
    UNION ALL
    SELECT
        ran.*,
        if(runs = descriptions, runs - row_number() OVER same_task, 0),
        connection_id IN (lag(connection_id) OVER same_task, lead(connection_id) OVER same_task)
    FROM ran
    JOIN repeated USING (capture, task_key)
    LEFT JOIN _redescribed_tasks USING (capture, task_key)
    WINDOW same_task AS (PARTITION BY capture, task_key ORDER BY start_ns, seq)
),

recorded AS (
    SELECT
        executions.* EXCLUDE (seq, later) REPLACE (
            coalesce(executions.model_id, descriptions.model_id) AS model_id
        ),
        descriptions.iteration_id AS described_iteration,
        kernel_seq, description, counter_key, kind, is_twin
    FROM executions
    JOIN descriptions USING (capture, task_key, later)

    UNION ALL BY NAME

    SELECT
        capture, start_ns, start_ns + duration_ns AS end_ns, duration_ns, stream_id, task_id,
        context_id, model_id, iteration_id, connection_id, step, seq AS kernel_seq, counter_key,
        kind, is_twin, description
    FROM _described_kernels
    WHERE task_key IS NULL

    UNION ALL BY NAME

    SELECT
        capture, start_ns, start_ns + duration_ns AS end_ns, duration_ns, connection_id,
        coalesce(model_id, model_of_tasks) AS model_id,
        step, seq AS op_id, 'communication' AS kind, _is_twin(op.name, NULL) AS is_twin, description,
        -- Only a numbered name shows a repeat. On a GPU, one launch of a graph starts many ops.
        count(connection_id) OVER (PARTITION BY capture, connection_id, op.name) > 1
            AND group_in_name(op.name) IS NOT NULL AS is_replay
    FROM _communication_ops AS op
    JOIN _distinct_ops AS known
        ON op.name IS NOT DISTINCT FROM known.name AND op.op_type IS NOT DISTINCT FROM known.op_type
    LEFT JOIN (
        SELECT capture, connection_id, max(model_id) AS model_of_tasks
        FROM tasks
        WHERE model_id IS NOT NULL
        GROUP BY ALL
    ) USING (capture, connection_id)
),

ops AS (
    SELECT capture, start_ns, max(end_ns) OVER (PARTITION BY capture ORDER BY start_ns) AS reach_ns
    FROM recorded
    WHERE kind = 'communication' AND NOT is_twin
)

SELECT * FROM recorded WHERE NOT is_twin

UNION ALL

-- A twin is its op over again. It counts only where the op itself was not recorded.
SELECT twin.* REPLACE ('communication' AS kind)
FROM (FROM recorded WHERE is_twin) AS twin
ASOF LEFT JOIN ops
    ON twin.capture = ops.capture AND twin.start_ns + twin.duration_ns // 2 >= ops.start_ns
WHERE coalesce(twin.start_ns + twin.duration_ns // 2 > reach_ns, true)
