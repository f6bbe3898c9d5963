-- One row: how a run was recorded. Each setting is the list of its known values.
WITH loaded AS (
    FROM captures
    WHERE job = $job AND run = $run AND status != 'failed' AND coalesce(list_contains($ranks, rank), true)
),

settings AS (
    SELECT list_sort(list_distinct(list(COLUMNS([
        'vendor', 'level', 'chip', 'counter_group',
        'with_stack', 'with_modules', 'record_shapes', 'profile_memory',
        'tensor_parallel_size', 'pipeline_parallel_size', 'data_parallel_size', 'context_parallel_size',
        'expert_parallel_size'
    ]))))
    FROM loaded
),

marks AS (
    SELECT
        coalesce(bool_or(step = -1), false) AS unmarked,
        bool_or(tail_ns IS NOT NULL) AS has_tail,
        bool_or(source = 'kernels') AS has_kernels,
        list(DISTINCT rank) FILTER (source = 'vendor') AS vendor_ranks,
        coalesce(list_sort(list(DISTINCT step) FILTER (complete)), []) AS whole_steps,
        coalesce(list_sort(list(DISTINCT rank) FILTER (complete)), []) AS whole_ranks
    FROM step_breakdown
    WHERE job = $job AND run = $run AND coalesce(list_contains($ranks, rank), true)
),

shapes AS (
    SELECT count(op_type) > 0 AS typed, typed AND count(input_shapes) > 0 AS described
    FROM kernel_details
    WHERE job = $job AND run = $run AND kind = 'compute'
    GROUP BY capture
)

SELECT
    job, run, ranks_loaded, ranks_expected, steps, step_ns, settings.*, marks.*,
    (SELECT coalesce(bool_and(typed), true) FROM shapes) AS has_types,
    (SELECT coalesce(bool_and(described), true) FROM shapes) AS has_shapes,
    (SELECT count(*) FROM captures WHERE job = $job AND run = $run AND status != 'loaded') AS flawed_captures,
    (SELECT count(role) > 0 FROM communication_groups WHERE job = $job AND run = $run) AS has_roles,
    (
        SELECT coalesce(list(phase ORDER BY steps DESC, phase), []) FROM phase_statistics
        WHERE job = $job AND run = $run
    ) AS phases
FROM runs, settings, marks
WHERE job = $job AND run = $run
