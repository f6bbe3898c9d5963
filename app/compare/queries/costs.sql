-- One row per part of the step, op type, op, framework op, module and host call of a run: its calls and time
-- in the mean step of a rank, how far the ranks of one pipeline stage are apart in that time, and how
-- uncertain the mean is, given how the steps vary.
WITH counted_steps AS (
    SELECT step_breakdown.*, coalesce(stage, 0) AS stage
    FROM step_breakdown
    LEFT JOIN stragglers USING (job, run, rank)
    WHERE job = $job AND run = $run AND complete
    AND coalesce(list_contains($ranks, rank), true) AND coalesce(list_contains($steps, step), true) AND (
        $phase IS NULL OR (capture, step) IN (SELECT (capture, step) FROM steps WHERE job = $job AND phase = $phase)
    )
),

parts AS (
    SELECT capture, step, 'part' AS kind, name, duration_ns
    FROM counted_steps
    UNPIVOT (duration_ns FOR name IN (
        step_ns, preparing_ns, computing_ns, exposed_communication_ns, free_ns, tail_ns
    ))
),

kernels AS (
    SELECT
        capture, step, kind,
        coalesce(CASE WHEN $by_class THEN op_class WHEN $by_type THEN op_type END, name, 'unnamed') AS name,
        if($by_shape, task_type, NULL) AS task_type,
        if($by_shape, input_shapes, NULL) AS input_shapes,
        if($by_shape, input_data_types, NULL) AS input_data_types,
        duration_ns
    FROM kernel_details
    SEMI JOIN counted_steps USING (capture, step)
    WHERE job = $job AND kind = 'compute'
),

-- A group's name and hash can be new at every launch.
known_groups AS (
    SELECT
        group_hash,
        CASE
            WHEN $by_role AND role IS NOT NULL THEN role
            WHEN members_expected >= ranks_expected THEN 'all ranks'
            ELSE 'ranks ' || array_to_string(list_sort(ranks_seen || ranks_missing), ',')
        END AS "group"
    FROM communication_groups
    JOIN runs USING (job, run)
    WHERE job = $job AND run = $run
),

communication AS (
    SELECT
        capture, step, 'communication' AS kind, "group", duration_ns,
        if($by_class, replace(lower(regexp_replace(op_type, '^hcom_|_|batch', '', 'g')), 'receive', 'recv'), coalesce(op_type, name)) AS name
    FROM communication_ops
    SEMI JOIN counted_steps USING (capture, step)
    LEFT JOIN known_groups USING (group_hash)
    WHERE job = $job
),

-- Each vendor has its own innermost op for a convolution, a norm or an attention.
in_the_model AS (
    SELECT
        capture, step, duration_ns,
        unnest(['framework_op', 'module']) AS kind,
        unnest([
            CASE
                WHEN NOT $by_class THEN framework_op
                WHEN op_class = 'attention' AND framework_op IS NOT NULL THEN 'attention' || backward
                WHEN contains(framework_op, 'convolution') THEN 'convolution' || backward
                ELSE regexp_replace(framework_op, '^\w+::_?(npu_|cudnn_|miopen_|native_)?|_$', '', 'g')
            END,
            module || coalesce(', ' || direction, '')
        ]) AS name
    FROM (SELECT *, if(contains(framework_op, 'backward') OR ends_with(framework_op, 'grad'), '_backward', '') AS backward FROM kernel_details)
    SEMI JOIN counted_steps USING (capture, step)
    WHERE job = $job AND kind = 'compute'
),

-- A call is in the step in which it begins. Without step marks, the whole capture is step -1.
calls AS (
    SELECT call.capture, coalesce(marked.step, -1) AS step, 'host_call' AS kind, name, call.duration_ns
    FROM (FROM host_calls WHERE job = $job AND run = $run) AS call
    ASOF LEFT JOIN (FROM steps WHERE job = $job AND run = $run AND step >= 0) AS marked
        ON call.capture = marked.capture AND call.start_ns >= marked.start_ns
    WHERE coalesce(call.start_ns < marked.end_ns, true)
),

per_rank_and_step AS (
    SELECT
        capture, step, kind, name,
        grouping(task_type) = 1 AS whole_type,
        task_type, input_shapes, input_data_types, "group",
        count(*) AS calls,
        coalesce(sum(duration_ns), 0) AS total_ns
    FROM (
        FROM parts
        UNION ALL BY NAME FROM kernels
        UNION ALL BY NAME FROM communication
        UNION ALL BY NAME FROM in_the_model WHERE name IS NOT NULL
        UNION ALL BY NAME FROM calls SEMI JOIN counted_steps USING (capture, step) WHERE name IS NOT NULL
    )
    GROUP BY capture, step, kind, name, ROLLUP ((task_type, input_shapes, input_data_types, "group"))
    HAVING whole_type OR kind IN ('compute', 'communication')
),

per_rank AS (
    SELECT * EXCLUDE (step, calls, total_ns), sum(calls) AS calls, sum(total_ns) AS total_ns
    FROM per_rank_and_step
    GROUP BY ALL
),

-- A rank with only the vendor's figures may show no ops, which is not the same as running none.
informative_ranks AS (
    SELECT capture, kind, stage, count(*) AS steps
    FROM counted_steps
    CROSS JOIN (SELECT DISTINCT kind FROM per_rank) AS kinds
    WHERE source = 'kernels' OR (capture, kind) IN (SELECT (capture, kind) FROM per_rank)
    GROUP BY ALL
),

-- A step in which an op did not run counts as 0.
step_errors AS (
    SELECT
        kind, name, whole_type, task_type, input_shapes, input_data_types, "group",
        list_stddev_samp(list_resize(list(total_ns / ranks), steps, 0)) / sqrt(steps) AS error_ns
    FROM (SELECT * EXCLUDE (capture, calls, total_ns), sum(total_ns) AS total_ns FROM per_rank_and_step GROUP BY ALL)
    JOIN (
        SELECT kind, step, count(*) AS ranks, count(*) OVER (PARTITION BY kind) AS steps
        FROM counted_steps
        JOIN informative_ranks USING (capture)
        GROUP BY kind, step
    ) USING (kind, step)
    GROUP BY kind, name, whole_type, task_type, input_shapes, input_data_types, "group", steps
),

stages AS (
    SELECT
        kind, stage,
        count(*) AS ranks,
        sum(sum(steps)) OVER (PARTITION BY kind) AS all_steps
    FROM informative_ranks
    GROUP BY kind, stage
),

-- A rank that never ran the op counts as 0, unless the op is of a group that the rank is not in.
-- The outer 5% are left out, so that one straggler among hundreds does not pass for noise.
per_stage AS (
    SELECT
        kind, name, whole_type, task_type, input_shapes, input_data_types, "group",
        sum(calls) / all_steps AS calls,
        sum(total_ns) / all_steps AS total_ns,
        list_resize(
            list(per_rank.total_ns / steps), if("group" IS NULL, ranks, count(*)), 0
        ) AS rank_times,
        CASE WHEN len(rank_times) > 1 THEN
            list_aggregate(rank_times, 'quantile_disc', 0.95)
            - list_aggregate(rank_times, 'quantile_disc', 0.05)
        END AS spread_ns
    FROM per_rank
    JOIN informative_ranks USING (capture, kind)
    JOIN stages USING (kind, stage)
    GROUP BY
        kind, name, whole_type, task_type, input_shapes, input_data_types, "group",
        stage, ranks, all_steps
)

SELECT
    kind, name, whole_type, task_type, input_shapes, input_data_types, "group",
    sum(calls) AS calls,
    sum(total_ns) AS total_ns,
    max(spread_ns) AS spread_ns,
    max(error_ns) AS error_ns
FROM (FROM per_stage UNION ALL BY NAME FROM step_errors)
GROUP BY ALL
