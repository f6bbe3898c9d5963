-- _incomplete_steps: one row per step of which the capture holds only a part, with the reason.
WITH work AS (
    SELECT
        capture, step,
        count(*) AS kernels,
        count(*) FILTER (connection_id IS NULL) AS unlinked,
        coalesce(sum(duration_ns) FILTER (kind = 'compute'), 0) AS computing_ns,
        min(start_ns) AS start_ns,
        max(end_ns) AS end_ns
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
        capture, step, kernels, unlinked, computing_ns,
        work.end_ns - work.start_ns AS device_ns,
        coalesce(marks.start_ns, work.start_ns) AS from_ns,
        coalesce(marks.end_ns, work.end_ns) AS until_ns,
        step = max(step) OVER (PARTITION BY capture) AS is_last
    FROM work
    FULL JOIN marks USING (capture, step)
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
        WHERE level = 'node' AND name = 'launch' AND connection_id IS NOT NULL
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

-- The first or the last step may be cut if it has clearly fewer kernels than any other whole step.
short_edges AS (
    SELECT
        edge.capture, edge.step, edge.kernels,
        edge.step = max(edge.last_step) AS is_at_end,
        arg_min(other.step, abs(other.step - edge.step)) AS neighbour
    FROM (
        SELECT *, max(step) OVER own AS last_step
        FROM spans
        WHERE kernels > 0
        WINDOW own AS (PARTITION BY capture)
        QUALIFY step IN (min(step) OVER own, last_step)
    ) AS edge
    JOIN (
        FROM spans
        WHERE kernels > 0
        WINDOW own AS (PARTITION BY capture)
        QUALIFY count(*) OVER own < 3 OR step NOT IN (min(step) OVER own, max(step) OVER own)
    ) AS other ON edge.capture = other.capture AND edge.step != other.step
    GROUP BY edge.capture, edge.step, edge.kernels, edge.device_ns
    HAVING edge.device_ns < 0.98 * min(other.device_ns) AND edge.kernels < if(
        count(*) > 1, 2 * min(other.kernels) - max(other.kernels), 0.9 * min(other.kernels)
    )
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
        is_last AND until_ns - from_ns < 0.9 * median(until_ns - from_ns)
            FILTER (NOT is_last) OVER (PARTITION BY capture) AS ends_early,
        CASE
            WHEN lost > 0 AND ends_early IS NOT true
                THEN format('has {} that no device task belongs to', as_count(lost, 'kernel launch call'))
            WHEN (capture, step) IN (SELECT (capture, step) FROM short_of_vendor)
                THEN 'has far fewer kernels than the vendor''s step trace counts'
            WHEN kernels IS NULL THEN 'has no kernels'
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
