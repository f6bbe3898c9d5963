-- One row per kernel or op of a capture that nothing gives steps, as numbers.
CREATE VIEW _unmarked_work AS
WITH marked AS (
    SELECT capture FROM _step_marks
    UNION SELECT capture FROM _borrowed_steps
    UNION SELECT capture FROM _iterations
    UNION SELECT capture FROM _executions WHERE coalesce(step, iteration_id, described_iteration) IS NOT NULL
),

work AS (
    SELECT execution.*, coalesce(kernel.name, type_in_name(op.name)) AS name, kernel.op_type, op_class,
        kernel.input_shapes
    FROM _executions AS execution
    ANTI JOIN marked USING (capture)
    LEFT JOIN _distinct_kernels AS kernel USING (description)
    LEFT JOIN _communication_ops AS op ON execution.capture = op.capture AND op_id = op.seq
    WHERE execution.end_ns IS NOT NULL AND execution.kind != 'schedule'
),

launches AS (
    SELECT capture, connection_id, min(start_ns) AS launch_ns
    FROM host_calls
    ANTI JOIN marked USING (capture)
    GROUP BY ALL
)

SELECT
    capture_number,
    start_ns, end_ns,
    -- The launch that a graph was recorded from says nothing of when it is replayed.
    coalesce(CASE WHEN model_id IS NULL AND is_replay IS NOT true THEN launch_ns END, start_ns) AS launch_ns,
    _text_hash(name) AS name,
    coalesce(getvariable('step_marker')::VARCHAR IN (name, op_type), false) AS is_marker,
    coalesce(op_class = 'matmul' OR _is_convolution(op_type), false) AS is_product,
    regexp_matches(concat(op_type, ' ', name), '(?i)Apply(Adam|Momentum|Lamb)|(Fused|multi_tensor.*)(Adam|SGD|Lamb)|aten::_fused_adam')
        AS is_optimizer,
    _is_serving_attention(coalesce(op_type, name)) AS is_serving,
    coalesce(prefills, false) AS prefills,
    is_serving AND coalesce(NOT phase.prefills, model_id IS NOT NULL OR launches_graph, false) AS decodes
FROM work
JOIN _capture_order USING (capture)
LEFT JOIN _attention_phases AS phase USING (capture, op_type, input_shapes)
LEFT JOIN _graph_launches USING (capture, connection_id)
LEFT JOIN launches USING (capture, connection_id)
