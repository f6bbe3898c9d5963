-- step_breakdown: one row per step.
-- Kernels overlap. Taken in order of start, each adds only its part after all earlier ones end.
WITH intervals AS (
    SELECT
        capture, step, start_ns, end_ns,
        kind = 'compute' AS computes,
        op_class = 'fused_communication' AS is_fused,
        CASE WHEN kind = 'compute' THEN false ELSE is_p2p(coalesce(op_type, name)) END AS p2p,
        CASE WHEN p2p THEN _p2p_direction(coalesce(op_type, name)) = 'receive' END AS receives
    FROM kernel_details
    WHERE kind != 'schedule' AND step IS NOT NULL AND end_ns IS NOT NULL
),

reaches AS (
    SELECT
        *,
        greatest(start_ns, max(end_ns) OVER earlier) AS any_ns,
        greatest(start_ns, max(if(computes, end_ns, 0)) OVER earlier) AS compute_ns,
        greatest(start_ns, max(if(computes, 0, end_ns)) OVER earlier) AS communicate_ns,
        greatest(start_ns, max(if(computes OR p2p, end_ns, 0)) OVER earlier) AS compute_or_p2p_ns
    FROM intervals
    WINDOW earlier AS (
        PARTITION BY capture, step ORDER BY start_ns
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
),

unions AS (
    SELECT
        capture, step,
        min(start_ns) AS device_start_ns,
        max(end_ns) AS device_end_ns,
        device_end_ns - device_start_ns AS span_ns,
        sum(greatest(0, end_ns - any_ns)) AS busy_ns,
        sum(if(computes, greatest(0, end_ns - compute_ns), 0)) AS computing_ns,
        sum(if(computes, 0, greatest(0, end_ns - communicate_ns))) AS communication_ns,
        sum(if(computes OR p2p, greatest(0, end_ns - compute_or_p2p_ns), 0)) - computing_ns
            AS exposed_p2p_ns,
        sum(if(receives, end_ns - start_ns, 0)) AS bubble_ns,
        least(computing_ns, sum(if(is_fused, end_ns - start_ns, 0))) AS fused_communication_ns
    FROM reaches
    GROUP BY capture, step
),

parts AS (
    SELECT
        unions.* EXCLUDE (busy_ns),
        computing_ns + communication_ns - busy_ns AS overlapped_ns,
        busy_ns - computing_ns AS exposed_communication_ns,
        span_ns - busy_ns AS free_ns,
        'kernels' AS source
    FROM unions

    UNION ALL BY NAME

    SELECT
        capture, step, computing_ns, communication_ns, overlapped_ns, exposed_communication_ns,
        free_ns, bubble_ns, computing_ns + exposed_communication_ns + free_ns AS span_ns,
        'vendor' AS source
    FROM _vendor_steps
    ANTI JOIN (SELECT capture FROM unions WHERE computing_ns > 0) USING (capture)
),

with_host_times AS (
    SELECT
        parts.*,
        coalesce(marked.duration_ns, borrowed.host_ns) AS marked_ns,
        coalesce(device_start_ns - marked.start_ns, borrowed.preparing_ns, vendor.preparing_ns)
            AS preparing_ns
    FROM parts
    LEFT JOIN (
        SELECT capture, step, min(start_ns) AS start_ns, max(end_ns) - min(start_ns) AS duration_ns
        FROM _step_marks
        GROUP BY ALL
    ) AS marked USING (capture, step)
    LEFT JOIN _given_steps AS borrowed USING (capture, step)
    LEFT JOIN (SELECT capture, step, max(preparing_ns) AS preparing_ns FROM _vendor_steps GROUP BY ALL)
        AS vendor USING (capture, step)
    -- The vendor's figures win over those from communication ops alone.
    QUALIFY row_number() OVER (PARTITION BY capture, step ORDER BY parts.source DESC) = 1
),

-- Without marks, a step ends where the vendor's preparing time says that the next one began.
measured AS (
    SELECT
        *,
        device_start_ns - preparing_ns AS host_start_ns,
        coalesce(marked_ns, CASE WHEN lead(step) OVER by_step = step + 1 THEN
            lead(host_start_ns) OVER by_step - host_start_ns
        END) AS host_ns
    FROM with_host_times
    WINDOW by_step AS (PARTITION BY capture ORDER BY step)
),

-- A host that never waits for its device only queues the work, so its marks are too short.
-- A step then lasts from when both have finished the step before until both have finished it.
paced AS (
    SELECT
        measured.*,
        reason IS NULL AS complete,
        CASE WHEN lag(step) OVER by_step = step - 1 THEN lag(device_end_ns) OVER by_step END
            AS busy_until_ns,
        CASE
            WHEN busy_until_ns IS NULL THEN greatest(host_ns, span_ns)
            ELSE greatest(host_start_ns + host_ns, device_end_ns)
                - greatest(host_start_ns, least(busy_until_ns, device_end_ns - computing_ns))
        END AS paced_ns,
        -- A first step that outlasts its mark may only overlap the second.
        complete AND paced_ns > 1.1 * host_ns
            AND (busy_until_ns IS NOT NULL OR count_if(complete) OVER (PARTITION BY capture) = 1)
            AS outlasts_mark
    FROM measured
    LEFT JOIN _incomplete_steps USING (capture, step)
    WINDOW by_step AS (PARTITION BY capture ORDER BY step)
)

SELECT
    *,
    CASE
        WHEN host_ns IS NULL THEN coalesce(preparing_ns, 0) + span_ns
        WHEN bool_or(outlasts_mark) OVER (PARTITION BY capture) THEN paced_ns
        ELSE host_ns
    END AS step_ns,
    CASE WHEN host_ns IS NOT NULL THEN step_ns - coalesce(preparing_ns, 0) - span_ns END AS tail_ns,
    span_ns - bubble_ns AS stage_ns
FROM paced
