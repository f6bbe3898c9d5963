-- kernel_details: one row per run of a kernel or communication op.
-- A replayed graph repeats its task ids. Its runs are paired with their descriptions and their
-- counters by order, and only where the counts agree: otherwise the last description serves
-- every run, and only counters that carry a time find their run.
-- The timeline is worked out on a few narrow columns; the wide ones are joined at the very end.
WITH descriptions AS (
    SELECT
        capture,
        task_key,
        seq AS kernel_seq,
        counter_key,
        kind,
        model_id,
        iteration_id,
        row_number() OVER (PARTITION BY capture, task_key ORDER BY seq) AS lap
    FROM _kernels
    WHERE task_key IS NOT NULL
),

task_runs AS (
    SELECT
        capture, task_key, start_ns, end_ns, duration_ns, stream_id, task_id, context_id,
        model_id, iteration_id, connection_id,
        CASE
            WHEN count(*) OVER same_task = described THEN row_number() OVER same_task
            ELSE described
        END AS lap,
        connection_id IN (lag(connection_id) OVER same_task, lead(connection_id) OVER same_task)
            AS is_replay
    FROM tasks
    JOIN (SELECT capture, task_key, max(lap) AS described FROM descriptions GROUP BY ALL)
        USING (capture, task_key)
    -- The row without a context only wraps the real ones.
    WHERE group_kind IN ('regular', 'static_graph')
        OR (group_kind IN ('mix', 'ffts') AND context_id IS NOT NULL)
    WINDOW same_task AS (
        PARTITION BY capture, task_key ORDER BY start_ns, seq
        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
    )
),

work AS (
    SELECT
        task_runs.* EXCLUDE (lap) REPLACE (
            coalesce(task_runs.model_id, descriptions.model_id) AS model_id
        ),
        descriptions.iteration_id AS described_iteration,
        kernel_seq,
        counter_key,
        kind
    FROM task_runs
    JOIN descriptions USING (capture, task_key, lap)
    WHERE kind != 'label'

    UNION ALL BY NAME

    SELECT
        capture, start_ns, start_ns + duration_ns AS end_ns, duration_ns, stream_id, task_id,
        context_id, model_id, iteration_id, connection_id, step, seq AS kernel_seq, counter_key,
        kind
    FROM _kernels
    WHERE task_key IS NULL AND kind != 'label'

    UNION ALL BY NAME

    SELECT
        capture, start_ns, start_ns + duration_ns AS end_ns, duration_ns, model_id, connection_id,
        step, seq AS op_id, 'communication' AS kind,
        count(connection_id) OVER (PARTITION BY capture, connection_id, name) > 1 AS is_replay
    FROM _communication_ops
),

launches AS (
    SELECT capture, connection_id, min(start_ns) AS launch_ns
    FROM host_calls
    SEMI JOIN work USING (capture, connection_id)
    GROUP BY ALL
),

dispatches AS (
    SELECT
        capture,
        connection_id,
        max(start_ns) AS dispatch_ns,
        arg_max(name, start_ns) AS framework_op  -- the innermost, should several be linked
    FROM framework_calls
    JOIN framework_links USING (capture, link_id)
    WHERE kind = 'op'
    GROUP BY ALL
),

numbered_captures AS (
    SELECT capture FROM steps
    UNION SELECT capture FROM _iterations
    UNION SELECT capture FROM work WHERE coalesce(step, iteration_id) IS NOT NULL
),

linked AS (
    SELECT
        work.*,
        coalesce(model_id, -1) AS model,
        launch_ns,
        dispatch_ns,
        framework_op,
        -- The launch that a graph was recorded from says nothing of when it is replayed.
        CASE WHEN is_replay IS NOT true THEN launch_ns END AS own_launch_ns,
        coalesce(own_launch_ns, start_ns) AS anchor_ns
    FROM work
    LEFT JOIN launches USING (capture, connection_id)
    LEFT JOIN dispatches USING (capture, connection_id)
    WHERE start_ns IS NOT NULL
),

-- Without marks, the rows that name their step show where it is for those that do not.
step_spans AS (
    SELECT capture, step, start_ns, end_ns, true AS is_marked FROM steps
    UNION ALL
    SELECT capture, step, min(start_ns), max(end_ns), false
    FROM work
    ANTI JOIN steps USING (capture)
    WHERE step IS NOT NULL
    GROUP BY capture, step
),

-- The device lags the host, so work belongs to the step in which the host launched it.
in_marked_steps AS (
    SELECT
        linked.* REPLACE (coalesce(linked.step, CASE
            WHEN is_marked AND (own_launch_ns IS NULL OR span.end_ns IS NULL) THEN span.step
            WHEN least(anchor_ns, dispatch_ns) <= span.end_ns THEN span.step
        END) AS step)
    FROM linked
    ASOF LEFT JOIN step_spans AS span
        ON linked.capture = span.capture AND anchor_ns >= span.start_ns
),

timed_iterations AS (
    SELECT work.*, iteration.iteration_id AS timed_iteration
    FROM (
        SELECT DISTINCT capture, coalesce(model_id, -1) AS model, start_ns
        FROM work
        SEMI JOIN _iterations USING (capture)
    ) AS work
    ASOF JOIN _iterations AS iteration
        ON work.capture = iteration.capture
        AND model = coalesce(iteration.model_id, -1)
        AND work.start_ns < iteration.end_ns
    WHERE work.start_ns >= coalesce(iteration.start_ns, work.start_ns)
),

timeline AS (
    SELECT
        in_marked_steps.* REPLACE (
            coalesce(iteration_id, timed_iteration, described_iteration) AS iteration_id,
            coalesce(
                step, iteration_id, timed_iteration, described_iteration,
                CASE WHEN numbered_captures.capture IS NULL THEN -1 END
            ) AS step
        ),
        row_number() OVER by_start AS kernel_id,
        greatest(0, start_ns - lag(end_ns) OVER by_start) AS wait_ns,
        greatest(0, start_ns - max(end_ns) OVER by_start) AS idle_ns
    FROM in_marked_steps
    LEFT JOIN timed_iterations USING (capture, model, start_ns)
    LEFT JOIN numbered_captures USING (capture)
    WINDOW by_start AS (
        PARTITION BY in_marked_steps.capture ORDER BY start_ns, coalesce(kernel_seq, op_id), op_id
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
),

counted_runs AS (
    SELECT
        capture,
        kernel_id,
        counter_key,
        start_ns,
        end_ns,
        row_number() OVER (PARTITION BY capture, counter_key ORDER BY kernel_id) AS lap,
        count(*) OVER (PARTITION BY capture, counter_key) AS laps
    FROM timeline
    WHERE counter_key IS NOT NULL
),

counter_rows AS (
    SELECT
        capture,
        seq AS counter_seq,
        counter_key,
        time_ns,
        row_number() OVER (PARTITION BY capture, counter_key ORDER BY seq) AS lap,
        count(*) OVER (PARTITION BY capture, counter_key) AS laps
    FROM _kernel_counters
),

paired AS (
    SELECT capture, kernel_id, counter_seq
    FROM counted_runs
    JOIN counter_rows USING (capture, counter_key, lap, laps)

    UNION ALL

    SELECT run.capture, kernel_id, min(counter_seq)
    FROM (FROM counter_rows WHERE time_ns IS NOT NULL) AS timed
    ASOF JOIN counted_runs AS run
        ON timed.capture = run.capture AND timed.counter_key = run.counter_key
        AND time_ns >= start_ns
    WHERE timed.laps != run.laps AND time_ns <= end_ns
    GROUP BY ALL
)

SELECT
    timeline.*,
    coalesce(kernel.name, op.name) AS name,
    coalesce(kernel.op_type, op.op_type, type_in_name(op.name)) AS op_type,
    CASE WHEN op_id IS NULL THEN kernel.task_type ELSE 'COMMUNICATION' END AS task_type,
    kernel.block_dim,
    kernel.mix_block_dim,
    kernel.op_state,
    kernel.hf32_eligible,
    COLUMNS('^(in|out)put_'),
    counters.* EXCLUDE (job, rank, capture, seq, counter_key, time_ns)
FROM timeline
LEFT JOIN paired USING (capture, kernel_id)
LEFT JOIN _kernels AS kernel ON timeline.capture = kernel.capture AND kernel_seq = kernel.seq
LEFT JOIN _communication_ops AS op ON timeline.capture = op.capture AND op_id = op.seq
LEFT JOIN _kernel_counters AS counters
    ON timeline.capture = counters.capture AND counter_seq = counters.seq
