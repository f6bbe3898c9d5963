-- cluster_fops: one row per operator type in one iteration. Each row of counters counts once.
-- A kernel with a NULL count is left out, and _doubts says so.
-- A capture with counters but no task times has no kernel_details. Its counters are paired with
-- their descriptions, and the runs of a static graph with its iterations, by order where the
-- counts agree.
WITH untimed_counters AS (
    SELECT
        capture, counter_key, time_ns, aic_cube_fops, aiv_vector_fops, aic_total_time_ns,
        aiv_total_time_ns,
        row_number() OVER (PARTITION BY capture, counter_key ORDER BY seq) AS lap,
        count(*) OVER (PARTITION BY capture, counter_key) AS laps
    FROM _kernel_counters
    WHERE capture IN (SELECT capture FROM _captures EXCEPT SELECT capture FROM kernel_details)
),

descriptions AS (
    SELECT
        capture, counter_key, model_id, iteration_id, op_type, name,
        row_number() OVER (PARTITION BY capture, counter_key ORDER BY seq) AS place,
        count(*) OVER (PARTITION BY capture, counter_key) AS places
    FROM _kernels
    SEMI JOIN untimed_counters USING (capture, counter_key)
    WHERE kind != 'label'
),

iterations AS (
    SELECT
        capture, model_id, iteration_id, start_ns, end_ns,
        row_number() OVER (PARTITION BY capture, model_id ORDER BY end_ns) AS place,
        count(*) OVER (PARTITION BY capture, model_id) AS places
    FROM _iterations
),

counted AS (
    SELECT
        capture, model_id, coalesce(iteration_id, step) AS iteration_id, op_type, name,
        aic_cube_fops, aiv_vector_fops, aic_total_time_ns, aiv_total_time_ns
    FROM kernel_details

    UNION ALL

    SELECT
        counters.capture,
        described.model_id,
        coalesce(described.iteration_id, CASE
            WHEN time_ns >= timed.start_ns THEN timed.iteration_id
        END, by_order.iteration_id, -1),
        op_type, name, aic_cube_fops, aiv_vector_fops, aic_total_time_ns, aiv_total_time_ns
    FROM untimed_counters AS counters
    JOIN descriptions AS described
        ON counters.capture = described.capture
        AND counters.counter_key = described.counter_key
        AND (described.places = 1 OR (lap, laps) = (described.place, described.places))
    ASOF LEFT JOIN iterations AS timed
        ON counters.capture = timed.capture
        AND coalesce(described.model_id, -1) = coalesce(timed.model_id, -1)
        AND time_ns < timed.end_ns
    LEFT JOIN iterations AS by_order
        ON counters.capture = by_order.capture
        AND described.model_id IS NOT DISTINCT FROM by_order.model_id
        AND by_order.place = CASE by_order.places WHEN 1 THEN 1 WHEN laps THEN lap END
)

SELECT
    capture,
    model_id,
    iteration_id,
    coalesce(op_type, name) AS op_type,
    count(*) AS op_count,
    sum(aic_cube_fops + aiv_vector_fops) AS fops,
    fops / nullif(sum(fops) OVER (PARTITION BY capture, model_id, iteration_id), 0) AS share,
    sum(greatest(aic_total_time_ns, aiv_total_time_ns)) AS total_time_ns
FROM counted
WHERE aic_cube_fops IS NOT NULL AND aiv_vector_fops IS NOT NULL
GROUP BY capture, model_id, iteration_id, coalesce(counted.op_type, name)
