-- kernel_details: one row per execution of a kernel or communication op.
-- Staging works out the timeline on a few narrow columns. The wide ones are joined only here.
SELECT
    timeline.* REPLACE (
        if(contains(framework_op, '::') OR kernel.task_type = 'KERNEL', framework_op, coalesce(torch_op, framework_op))
            AS framework_op
    ),
    coalesce(place.module, scope.module) AS module,
    coalesce(place.direction, scope.direction) AS direction,
    source_line,
    flops * coalesce(share, 1) AS flops,
    tensor_bytes * coalesce(share, 1) AS tensor_bytes,
    coalesce(kernel.name, op.name) AS name,
    coalesce(kernel.op_type, type_in_name(coalesce(op.op_type, op.name))) AS op_type,
    if(timeline.kind = 'communication', 'COMMUNICATION', kernel.task_type) AS task_type,
    if(timeline.kind = 'compute', kernel.op_class, 'communication') AS op_class,
    _are_impossible(counters, timeline.duration_ns) AS impossible_counters,
    kernel.block_dim, kernel.mix_block_dim, kernel.op_state, kernel.hf32_eligible,
    COLUMNS('^(in|out)put_'),
    counters.* EXCLUDE (job, rank, capture, seq, counter_key, time_ns)
FROM _timeline AS timeline
LEFT JOIN _counter_pairs USING (capture, kernel_id)
LEFT JOIN _classified_kernels AS kernel
    ON timeline.capture = kernel.capture AND kernel_seq = kernel.seq
LEFT JOIN _communication_ops AS op ON timeline.capture = op.capture AND op_id = op.seq
LEFT JOIN _kernel_counters AS counters
    ON timeline.capture = counters.capture AND counter_seq = counters.seq
LEFT JOIN _call_shares ON (timeline.capture, timeline.kernel_id) = (_call_shares.capture, _call_shares.kernel_id)
LEFT JOIN _kernel_costs ON signature = _signature(kernel)
LEFT JOIN _attributions AS place
    ON timeline.capture = place.capture AND timeline.connection_id = place.connection_id
LEFT JOIN _scopes AS scope
    ON scope.scoped_name = if(contains(framework_op, 'Default/'), framework_op, kernel.name)
