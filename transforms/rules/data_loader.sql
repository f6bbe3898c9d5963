-- title: The data loader is slow
-- needs: framework_calls
-- advice: Raise num_workers and prefetch_factor, set pin_memory, and keep the data on local disk
--   in a form that needs no unpacking.
-- The host may run ahead of the device, so only the device's idle time during a call is a cost.
WITH slow_calls AS (
    SELECT capture, start_ns, end_ns, duration_ns
    FROM framework_calls
    WHERE duration_ns >= 10e6 AND contains(lower(name), 'dataloader')
),

outermost AS (
    SELECT *
    FROM slow_calls
    QUALIFY end_ns > coalesce(max(end_ns) OVER (
        PARTITION BY capture ORDER BY start_ns, end_ns DESC
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ), 0)
),

busy AS (
    SELECT
        call.capture,
        call.start_ns,
        sum(least(call.end_ns, kernel.end_ns) - greatest(call.start_ns, kernel.start_ns)) AS busy_ns
    FROM outermost AS call
    JOIN kernel_details AS kernel
        ON call.capture = kernel.capture
        AND kernel.start_ns < call.end_ns
        AND kernel.end_ns > call.start_ns
    GROUP BY ALL
)

SELECT
    capture,
    sum(greatest(0, duration_ns - coalesce(busy_ns, 0))) AS cost_ns,
    format(
        '{} data-loader calls took 10 ms or more, the longest {}; the device idled {} during them.',
        count(*), as_ms(max(duration_ns)), as_ms(cost_ns)
    ) AS evidence
FROM outermost
LEFT JOIN busy USING (capture, start_ns)
GROUP BY capture
