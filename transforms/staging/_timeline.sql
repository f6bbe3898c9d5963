-- One row per execution, in time order: its launch, its step and the gap before it.
CREATE TABLE _timeline AS
WITH launches AS (
    SELECT capture, connection_id, min(start_ns) AS launch_ns
    FROM host_calls
    SEMI JOIN _executions USING (capture, connection_id)
    GROUP BY ALL
),

-- A GPU trace numbers its launches in order. Work with a lower number was launched before it began.
first_launches AS (
    SELECT capture, min(connection_id) AS first_connection_id
    FROM host_calls
    WHERE level IN ('runtime', 'driver') AND capture IN (SELECT capture FROM _captures WHERE format = 'kineto')
    GROUP BY ALL
),

dispatches AS (
    SELECT
        capture, connection_id,
        max(start_ns) AS dispatch_ns,
        arg_max(name, start_ns) AS framework_op  -- the innermost, should several be linked
    FROM framework_calls
    JOIN framework_links USING (capture, link_id)
    WHERE kind = 'op'
    GROUP BY ALL
),

numbered_captures AS (
    SELECT capture FROM _step_marks
    UNION SELECT capture FROM _given_steps
    UNION SELECT capture FROM _iterations
    UNION SELECT capture FROM _executions WHERE coalesce(step, iteration_id) IS NOT NULL
),

linked AS (
    SELECT
        execution.*,
        coalesce(model_id, -1) AS model,
        launch_ns, dispatch_ns, framework_op, is_borrowing,
        -- The launch that a graph was recorded from says nothing of when it is replayed.
        -- It is known by its model, its repeats, or by lying more than a step before the first step.
        CASE
            WHEN is_replay OR model_id IS NOT NULL OR launch_ns < long_before_ns THEN NULL
            WHEN is_borrowing THEN NULL
            WHEN connection_id < first_connection_id THEN 0  -- an instant before every step
            ELSE launch_ns
        END AS own_launch_ns,
        coalesce(own_launch_ns, start_ns) AS anchor_ns
    FROM _executions AS execution
    LEFT JOIN launches USING (capture, connection_id)
    LEFT JOIN dispatches USING (capture, connection_id)
    LEFT JOIN first_launches USING (capture)
    LEFT JOIN (
        SELECT capture, min(start_ns) - max(duration_ns) AS long_before_ns FROM _step_marks GROUP BY ALL
    ) USING (capture)
    LEFT JOIN (SELECT DISTINCT capture, true AS is_borrowing FROM _given_steps) USING (capture)
    WHERE start_ns IS NOT NULL
),

-- Without marks, the rows that name their step show where it is for those that do not.
step_spans AS (
    SELECT capture, step, start_ns, end_ns, true AS is_marked FROM _step_marks
    UNION ALL
    SELECT capture, step, start_ns, end_ns, false FROM _given_steps
    UNION ALL
    SELECT capture, step, min(start_ns), max(end_ns), false
    FROM _executions
    ANTI JOIN _step_marks USING (capture)
    WHERE step IS NOT NULL
    GROUP BY capture, step
),

-- The device lags the host, so work belongs to the step in which the host launched it.
in_marked_steps AS (
    SELECT
        linked.* REPLACE (coalesce(linked.step, CASE
            WHEN is_marked AND (own_launch_ns IS NULL OR span.end_ns IS NULL) THEN span.step
            WHEN least(anchor_ns, if(is_borrowing, NULL, dispatch_ns)) <= span.end_ns THEN span.step
        END) AS step)
    FROM linked
    ASOF LEFT JOIN step_spans AS span
        ON linked.capture = span.capture AND anchor_ns >= span.start_ns
),

timed_iterations AS (
    SELECT execution.*, iteration.iteration_id AS timed_iteration
    FROM (
        SELECT DISTINCT capture, coalesce(model_id, -1) AS model, start_ns
        FROM _executions
        SEMI JOIN _iterations USING (capture)
    ) AS execution
    ASOF JOIN _iterations AS iteration
        ON execution.capture = iteration.capture
        AND model = coalesce(iteration.model_id, -1)
        AND execution.start_ns < iteration.end_ns
    WHERE execution.start_ns >= coalesce(iteration.start_ns, execution.start_ns)
)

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
