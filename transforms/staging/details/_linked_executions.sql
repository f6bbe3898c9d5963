-- One row per execution, with its launch and its place in the model. kernel_details sorts these
-- rows, and only then attaches the wide columns: by `description` and by `counter_seq`.
CREATE VIEW _linked_executions AS
WITH launches AS (
    SELECT capture, connection_id, min(start_ns) AS launch_ns
    FROM host_calls
    WHERE connection_id IS NOT NULL
    GROUP BY ALL
),

-- A GPU trace numbers its launches in order. Work with a lower number was launched before it began.
first_launches AS (
    SELECT capture, min(connection_id) AS first_connection_id
    FROM host_calls
    WHERE level IN ('runtime', 'driver') AND capture IN (SELECT capture FROM _captures WHERE format = 'kineto')
    GROUP BY ALL
),

by_capture AS (
    SELECT
        capture, capture_number, first_connection_id, long_before_ns,
        capture IN (SELECT capture FROM _given_steps) AS is_borrowing,
        capture IN (
            SELECT capture FROM _step_marks
            UNION SELECT capture FROM _given_steps
            UNION SELECT capture FROM _iterations
            UNION SELECT capture FROM _executions WHERE coalesce(step, iteration_id) IS NOT NULL
        ) AS has_steps
    FROM _capture_order
    LEFT JOIN first_launches USING (capture)
    LEFT JOIN (
        SELECT capture, min(start_ns) - max(duration_ns) AS long_before_ns FROM _step_marks GROUP BY ALL
    ) USING (capture)
),

by_description AS (
    SELECT description, task_type = 'KERNEL' AS is_on_gpu, flops, tensor_bytes, module, direction
    FROM _distinct_kernels
    LEFT JOIN _kernel_costs USING (signature)
    LEFT JOIN _scopes ON scoped_name = name
)

SELECT
    capture_number, description, counter_seq,
    coalesce(kernel_seq, op_id) AS seq,
    start_ns, end_ns, duration_ns, stream_id, task_id, context_id, model_id, op_id, task_key,
    connection_id, launch_ns, step, iteration_id, described_iteration, has_steps,
    -- The launch that a graph was recorded from says nothing of when it is replayed.
    -- It is known by its model, its repeats, or by lying more than a step before the first step.
    CASE
        WHEN is_replay OR model_id IS NOT NULL OR launch_ns < long_before_ns OR is_borrowing THEN NULL
        WHEN connection_id < first_connection_id THEN 0  -- an instant before every step
        ELSE launch_ns
    END AS own_launch_ns,
    CASE WHEN NOT is_borrowing THEN dispatch_ns END AS dispatch_ns,
    if(contains(framework_op, '::') OR is_on_gpu, framework_op, coalesce(torch_op, framework_op)) AS framework_op,
    coalesce(place.module, if(contains(dispatch.framework_op, 'Default/'), scope.module, own.module)) AS module,
    coalesce(place.direction, if(contains(dispatch.framework_op, 'Default/'), scope.direction, own.direction))
        AS direction,
    source_line,
    flops * coalesce(share, 1) AS flops,
    (tensor_bytes * coalesce(share, 1))::BIGINT AS tensor_bytes
FROM (SELECT rowid AS execution, * FROM _executions WHERE start_ns IS NOT NULL)
JOIN by_capture USING (capture)
LEFT JOIN _counter_pairs USING (execution)
LEFT JOIN _call_shares USING (execution)
LEFT JOIN by_description AS own USING (description)
LEFT JOIN launches USING (capture, connection_id)
LEFT JOIN _dispatches AS dispatch USING (capture, connection_id)
LEFT JOIN _attributions AS place USING (capture, connection_id)
LEFT JOIN _scopes AS scope ON scope.scoped_name = dispatch.framework_op
