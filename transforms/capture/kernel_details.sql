-- kernel_details: one row per execution of a kernel or communication op.
-- Staging works out the timeline on a few narrow columns. The wide ones are joined only here.
-- A GPU kernel's op type may be a custom op, which launches kernels of several classes. Its name
-- then tells. A convolution runs as a matrix product, but is not counted as one on Ascend either.
WITH classes_by_name AS (
    SELECT name, _op_family(regexp_replace(name, '^void ', '')) AS class_by_name
    FROM (SELECT DISTINCT name FROM _kernels WHERE task_type = 'KERNEL')
),

classified AS (
    SELECT
        *,
        coalesce(
            nullif(_op_class(op_type, name), 'other'),
            CASE WHEN class_by_name != 'other' AND op_type NOT ILIKE '%convolution%' THEN class_by_name END,
            'other'
        ) AS op_class
    FROM _kernels
    LEFT JOIN classes_by_name USING (name)
    WHERE kind != 'label'
)

SELECT
    timeline.*,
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
LEFT JOIN classified AS kernel ON timeline.capture = kernel.capture AND kernel_seq = kernel.seq
LEFT JOIN _communication_ops AS op ON timeline.capture = op.capture AND op_id = op.seq
LEFT JOIN _kernel_counters AS counters
    ON timeline.capture = counters.capture AND counter_seq = counters.seq
