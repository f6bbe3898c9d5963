-- kernel_details: one row per execution of a kernel or communication op.
-- Staging works out the timeline on a few narrow columns. The wide ones are joined only here.
SELECT
    timeline.*,
    coalesce(kernel.name, op.name) AS name,
    coalesce(kernel.op_type, op.op_type, type_in_name(op.name)) AS op_type,
    CASE WHEN op_id IS NULL THEN kernel.task_type ELSE 'COMMUNICATION' END AS task_type,
    kernel.block_dim, kernel.mix_block_dim, kernel.op_state, kernel.hf32_eligible,
    COLUMNS('^(in|out)put_'),
    counters.* EXCLUDE (job, rank, capture, seq, counter_key, time_ns)
FROM _timeline AS timeline
LEFT JOIN _counter_pairs USING (capture, kernel_id)
LEFT JOIN (FROM _kernels WHERE kind != 'label') AS kernel
    ON timeline.capture = kernel.capture AND kernel_seq = kernel.seq
LEFT JOIN _communication_ops AS op ON timeline.capture = op.capture AND op_id = op.seq
LEFT JOIN _kernel_counters AS counters
    ON timeline.capture = counters.capture AND counter_seq = counters.seq
