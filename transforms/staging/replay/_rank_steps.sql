-- One row per complete step of one rank: a timeline of the replay. It reads public tables only.
-- The job's step begins when its last rank has finished the one before, or when its first rank opens
-- it if that is later. `zero_ns` is that instant on the rank's own clock, and the other times count
-- from it. A rank that finished early begins at a negative time, unless a barrier held it back.
CREATE TABLE _rank_steps AS
WITH kernel_counts AS (
    SELECT capture, step, count(*) AS kernels
    FROM (
        SELECT capture, step FROM kernel_details WHERE kind != 'schedule' AND end_ns IS NOT NULL
        UNION ALL SELECT capture, step FROM _fused_matmuls
    )
    GROUP BY ALL
),

op_extents AS (
    SELECT capture, step, count(*) AS ops, min(start_ns) AS first_op_ns, max(end_ns) AS last_op_ns
    FROM communication_ops
    WHERE end_ns IS NOT NULL
    GROUP BY ALL
),

ranks AS (
    SELECT
        capture, run, rank,
        coalesce(offset_ns, 0) AS offset_ns,
        if(clock_offsets.offset_ns IS NULL, rank, -1) AS clock  -- -1 is the common one
    FROM captures
    LEFT JOIN clock_offsets USING (run, rank)
),

recorded AS (
    SELECT
        ranks.*, step_ns, computing_ns, preparing_ns,
        step AS own_step,
        coalesce(fused_communication_ns, 0) AS fused_ns,
        computing_ns + exposed_communication_ns AS busy_ns,
        coalesce(source = 'kernels' AND computing_ns > 0, false) AS has_kernels,
        coalesce(if(has_kernels, kernels, ops), 0)::BIGINT AS nodes,
        if(has_kernels, device_start_ns, first_op_ns) - offset_ns AS first_ns,
        if(has_kernels, device_start_ns + busy_ns + free_ns + greatest(0, tail_ns), last_op_ns)
            - offset_ns AS closed_ns
    FROM step_breakdown
    JOIN ranks USING (capture)
    LEFT JOIN kernel_counts USING (capture, step)
    LEFT JOIN op_extents USING (capture, step)
    WHERE complete
),

-- A capture that began late numbers its steps differently, which shows in the ops that it shares.
misnumbered_runs AS (
    SELECT DISTINCT run
    FROM (
        SELECT run, collective_id, step FROM collective_waits
        UNION ALL SELECT run, collective_id, step FROM kernel_waits
    )
    GROUP BY run, collective_id
    HAVING min(step) != max(step)
),

comparable AS (
    FROM recorded SEMI JOIN misnumbered_runs USING (run) WHERE clock = -1 AND nodes > 0
),

fullest_captures AS (
    SELECT run, arg_max(capture, (steps, -rank)) AS capture
    FROM (SELECT run, rank, capture, count(*) AS steps FROM comparable GROUP BY ALL)
    GROUP BY run
),

shifts AS (
    SELECT
        own.run, own.capture,
        mode(other.own_step - own.own_step ORDER BY own.own_step) AS shift
    FROM (SELECT *, first_ns + (closed_ns - first_ns) // 2 AS middle_ns FROM comparable) AS own
    ASOF JOIN (FROM comparable SEMI JOIN fullest_captures USING (capture)) AS other
        ON own.run = other.run AND middle_ns >= other.first_ns
    WHERE middle_ns <= other.closed_ns
    GROUP BY ALL
),

numbered AS (
    SELECT
        recorded.*,
        own_step + coalesce(shift, 0) AS step,
        CASE WHEN lag(own_step) OVER own = own_step - 1 AND lag(has_kernels) OVER own
            THEN lag(closed_ns) OVER own
        END AS previous_ns,
        -- A host that runs ahead marks its first step while the device is at work that we did not see.
        least(first_ns, closed_ns - step_ns, CASE WHEN previous_ns IS NOT NULL THEN first_ns - preparing_ns END)
            AS opened_ns
    FROM recorded
    LEFT JOIN (
        SELECT capture, shift - mode(shift ORDER BY abs(shift), shift) OVER (PARTITION BY run) AS shift
        FROM shifts
    ) USING (capture)
    WINDOW own AS (PARTITION BY capture ORDER BY own_step)
),

job_steps AS (
    SELECT
        run, step, clock,
        max(previous_ns) AS all_done_ns,
        greatest(all_done_ns, min(opened_ns)) AS begins_ns,
        max(closed_ns) - begins_ns AS length_ns,
        min(first_ns) >= all_done_ns
            AND 2 * (max(first_ns) - min(first_ns)) < all_done_ns - min(previous_ns) AS has_barrier
    FROM numbered
    WHERE has_kernels
    GROUP BY run, step, clock
)

SELECT
    (row_number() OVER (ORDER BY run, step, rank) - 1)::INTEGER AS timeline,
    run, step, rank, capture, own_step, has_kernels, computing_ns, fused_ns, busy_ns,
    coalesce(step_ns, 0) AS step_ns,
    clock = -1 AS is_tied,
    if(begins_ns IS NULL, 0, numbered.nodes) AS nodes,  -- ops alone need another rank's kernels
    coalesce(begins_ns + offset_ns, 0) AS zero_ns,
    coalesce(begins_ns, 0) AS common_zero_ns,
    coalesce(has_kernels AND previous_ns IS NOT NULL AND NOT has_barrier, false) AS is_chained,
    least(0, first_ns - begins_ns, if(is_chained, previous_ns - all_done_ns, 0)) AS begin_ns,
    coalesce(closed_ns - begins_ns, 0) AS finish_ns,
    coalesce(max(length_ns) OVER (PARTITION BY run, step), 0) AS observed_ns,
    if(has_kernels, finish_ns - begin_ns, step_ns) - busy_ns AS idle_ns,
    if(has_kernels AND previous_ns IS NULL, greatest(0, opened_ns - begins_ns), 0) AS unrecorded_ns,
    coalesce(greatest(0, begins_ns - all_done_ns), 0) AS pause_ns
FROM numbered
LEFT JOIN job_steps USING (run, step, clock)
