-- One row per kernel execution that has fops counters. Each row of counters counts once.
-- A capture with counters but no task times has no kernel_details. Its counters are then paired
-- with descriptions and iterations by their order, if there are equally many of each.
CREATE VIEW _counted_fops AS
WITH untimed_captures AS (
    SELECT capture FROM _captures EXCEPT SELECT capture FROM kernel_details
),

untimed_counters AS (
    SELECT
        capture, counter_key, time_ns, aic_cube_fops, aiv_vector_fops, aic_total_time_ns,
        aiv_total_time_ns,
        row_number() OVER (PARTITION BY capture, counter_key ORDER BY seq) AS occurrence,
        count(*) OVER (PARTITION BY capture, counter_key) AS occurrences
    FROM _kernel_counters
    WHERE capture IN (FROM untimed_captures)
),

descriptions AS (
    SELECT
        capture, counter_key, model_id, iteration_id, op_type, name,
        row_number() OVER (PARTITION BY capture, counter_key ORDER BY seq) AS place,
        count(*) OVER (PARTITION BY capture, counter_key) AS places
    FROM _kernels
    WHERE capture IN (FROM untimed_captures) AND kind != 'label'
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
        counters.capture, described.model_id,
        coalesce(described.iteration_id, CASE
            WHEN time_ns >= timed.start_ns THEN timed.iteration_id
        END, by_order.iteration_id, -1),
        op_type, name, aic_cube_fops, aiv_vector_fops, aic_total_time_ns, aiv_total_time_ns
    FROM untimed_counters AS counters
    JOIN descriptions AS described
        ON counters.capture = described.capture
        AND counters.counter_key = described.counter_key
        AND (described.places = 1 OR (occurrence, occurrences) = (described.place, described.places))
    ASOF LEFT JOIN iterations AS timed
        ON counters.capture = timed.capture
        AND coalesce(described.model_id, -1) = coalesce(timed.model_id, -1)
        AND time_ns < timed.end_ns
    LEFT JOIN iterations AS by_order
        ON counters.capture = by_order.capture
        AND described.model_id IS NOT DISTINCT FROM by_order.model_id
        AND by_order.place = CASE by_order.places WHEN 1 THEN 1 WHEN occurrences THEN occurrence END
)

SELECT
    capture, model_id, iteration_id,
    coalesce(op_type, name) AS op_type,
    aic_cube_fops + aiv_vector_fops AS kernel_fops,
    greatest(aic_total_time_ns, aiv_total_time_ns) AS core_ns
FROM counted
WHERE kernel_fops IS NOT NULL
