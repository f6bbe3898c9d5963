-- _incomplete_steps: one row per step of which the capture holds only a part, with the reason.
WITH work AS (
    SELECT
        capture, step,
        count(*) AS kernels,
        count(*) FILTER (connection_id IS NULL) AS unlinked,
        coalesce(sum(duration_ns) FILTER (kind = 'compute'), 0) AS computing_ns,
        min(start_ns) AS start_ns,
        max(end_ns) AS end_ns,
        arg_min(coalesce(op_type, name), kernel_id, 3) AS opening,
        arg_max(coalesce(op_type, name), kernel_id, 3) AS closing
    FROM kernel_details
    WHERE step IS NOT NULL
    GROUP BY ALL
),

marks AS (
    SELECT capture, step, min(start_ns) AS start_ns, max(end_ns) AS end_ns
    FROM _step_marks
    SEMI JOIN (FROM work WHERE computing_ns > 0) USING (capture)
    GROUP BY ALL
),

spans AS (
    SELECT
        capture, step, kernels, unlinked, computing_ns, opening, closing,
        work.end_ns - work.start_ns AS device_ns,
        coalesce(marks.start_ns, work.start_ns) AS from_ns,
        coalesce(marks.end_ns, work.end_ns) AS until_ns,
        lead(work.start_ns) OVER by_step - lag(work.end_ns) OVER by_step AS room_ns,
        step = min(step) OVER (PARTITION BY capture) AS is_first,
        step >= max(work.step) OVER (PARTITION BY capture) AS is_last,
        -- The device's recording may have stopped while the host went on.
        is_last AND max(if(kernels IS NULL, until_ns - from_ns, 0)) OVER later
            > 0.5 * (until_ns - from_ns) AS host_goes_on,
        is_last AND until_ns - from_ns < 0.9 * median(until_ns - from_ns) OVER others AS ends_early,
        median(kernels) OVER others AS usual_kernels,
        median(device_ns) OVER others AS usual_device_ns,
        count(kernels) OVER others AS other_steps,
        count(*) OVER (
            PARTITION BY capture ORDER BY ln(kernels) RANGE BETWEEN 0.02 PRECEDING AND 0.02 FOLLOWING
        ) > 1 AS has_a_like
    FROM work
    FULL JOIN marks USING (capture, step)
    WINDOW
        by_step AS (PARTITION BY capture ORDER BY step),
        later AS (by_step ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING),
        others AS (
            by_step ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW
        )
),

seen AS (
    SELECT capture, connection_id, true AS ran FROM kernel_details
    UNION SELECT capture, connection_id, true FROM tasks WHERE start_ns IS NOT NULL
),

launches AS (
    SELECT
        launch.capture, step, ran,
        ran IS NULL AND count(ran) OVER (
            PARTITION BY launch.capture, step ORDER BY start_ns ROWS 2 PRECEDING
        ) = 0 AS is_in_a_lost_stretch
    FROM (
        SELECT capture, connection_id, start_ns FROM host_calls
        WHERE connection_id IS NOT NULL
            AND (level = 'node' AND name = 'launch' OR regexp_matches(name, '^(cu|hip).*LaunchKernel'))
    ) AS launch
    ASOF JOIN (SELECT capture, step, from_ns, until_ns FROM spans WHERE step >= 0) AS span
        ON launch.capture = span.capture AND start_ns >= from_ns
    LEFT JOIN seen ON launch.capture = seen.capture AND launch.connection_id = seen.connection_id
    WHERE start_ns <= until_ns
),

-- A lone launch without a task is usual. Lost rows come in stretches.
lost_launches AS (
    SELECT capture, step, count(*) - count(ran) AS lost
    FROM launches
    JOIN spans USING (capture, step)
    GROUP BY capture, step, unlinked
    HAVING count(*) FILTER (is_in_a_lost_stretch) - coalesce(unlinked, 0) > greatest(2, 0.02 * count(*))
),

-- Healthy steps differ too, as when only some run the optimizer. So a step is in doubt only if no
-- other is of its size, and its launches do not show that the host itself did less in a whole step.
small_steps AS (
    SELECT *
    FROM spans
    LEFT JOIN (SELECT capture, step, count(*) AS launched FROM launches GROUP BY ALL)
        USING (capture, step)
    WHERE kernels < if(other_steps > 1, 0.95, 0.7) * usual_kernels
        AND NOT has_a_like
        AND capture NOT IN (SELECT capture FROM _inferred_steps)  -- their partial ends are in no step
        AND (ends_early OR host_goes_on OR coalesce(kernels < 0.9 * launched, true))
),

-- A middle step has lost rows if it has few kernels, and yet took its usual time.
hollow_steps AS (
    SELECT capture, step
    FROM small_steps
    WHERE kernels < 0.5 * usual_kernels AND room_ns > 0.8 * usual_device_ns
),

-- The first step may be cut if it begins unlike all others, and the last if it ends so.
short_edges AS (
    SELECT
        edge.capture, edge.step, edge.kernels,
        edge.is_last AS is_at_end,
        arg_min(other.step, abs(other.step - edge.step)) FILTER (other.kernels > edge.kernels)
            AS neighbour
    FROM (FROM small_steps WHERE (is_first OR is_last) AND device_ns < usual_device_ns) AS edge
    JOIN spans AS other ON edge.capture = other.capture AND edge.step != other.step
    GROUP BY edge.capture, edge.step, edge.kernels, edge.is_last
    HAVING NOT bool_or(if(edge.is_last, edge.closing = other.closing, edge.opening = other.opening))
),

-- It is cut if its kernels are those with which its neighbour begins, or else ends.
edge_kernels AS (
    SELECT edge.capture, edge.step, name, kernel.step = edge.step AS is_own
    FROM short_edges AS edge
    JOIN kernel_details AS kernel
        ON edge.capture = kernel.capture AND kernel.step IN (edge.step, neighbour)
    WHERE kind = 'compute'
    QUALIFY row_number() OVER (
        PARTITION BY edge.capture, edge.step, kernel.step
        ORDER BY if(is_at_end, kernel_id, -kernel_id)
    ) <= 1.05 * kernels
),

cut_edges AS (
    SELECT capture, step
    FROM (
        SELECT capture, step, name, count_if(is_own) AS own, count_if(NOT is_own) AS theirs
        FROM edge_kernels
        GROUP BY ALL
    )
    GROUP BY ALL
    HAVING sum(least(own, theirs)) >= 0.95 * sum(own)
),

short_of_vendor AS (
    SELECT capture, step
    FROM work
    JOIN (SELECT capture, step, computing_ns AS vendor_ns FROM _vendor_steps) USING (capture, step)
    WINDOW own AS (PARTITION BY capture)
    QUALIFY sum(computing_ns) OVER own BETWEEN 1 AND 0.9 * sum(vendor_ns) OVER own - 1000
        AND computing_ns < 0.9 * vendor_ns
),

judged AS (
    SELECT
        capture, step,
        from_ns AS start_ns,
        until_ns AS end_ns,
        ends_early,
        CASE
            WHEN lost > 0 AND ends_early IS NOT true
                THEN format('has {} that no device task belongs to', as_count(lost, 'kernel launch call'))
            WHEN (capture, step) IN (SELECT (capture, step) FROM short_of_vendor)
                THEN 'has far fewer kernels than the vendor''s step trace counts'
            WHEN kernels IS NULL THEN 'has no kernels'
            WHEN (capture, step) IN (SELECT (capture, step) FROM hollow_steps)
                THEN 'has far fewer kernels than the other steps, although it took as long'
            WHEN lost > 0 OR (capture, step) IN (SELECT (capture, step) FROM cut_edges)
                THEN if(is_last, 'was cut short', 'lacks its beginning')
        END AS reason
    FROM spans
    LEFT JOIN lost_launches USING (capture, step)
)

SELECT
    *,
    bool_or(reason IS NULL) OVER (PARTITION BY capture) AS has_other_steps,
    ends_early IS NOT true AND reason != 'has no kernels' AS is_loss
FROM judged
QUALIFY reason IS NOT NULL
