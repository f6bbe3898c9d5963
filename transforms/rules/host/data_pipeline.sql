-- title: Training waits for its input pipeline
-- needs: data_queue_summary.data_process
-- replay: shortens idle
-- vendors: ascend
-- The files may cover more batches than the profiled steps, so the waits are scaled to those.
WITH fetches AS (
    SELECT
        capture,
        sum(wait_ns) FILTER (coalesce(queue_size, 0) = 0) AS starved_ns,
        max(clock_ns + wait_ns) - min(clock_ns) AS covered_ns
    FROM get_next_waits
    GROUP BY ALL
)

SELECT
    capture,
    starved_ns * least(1, steps * step_ns / nullif(covered_ns, 0)) AS cost_ns,
    format('The host''s queue was empty for {} of {} batches.', queue_empty, queue_batches)
        || coalesce(format(
            ' The device found no batch in {} of {} fetches, and waited {}.',
            get_next_empty, get_next_batches, as_ms(starved_ns)
        ), '') AS evidence,
    if(
        data_process = 'warning',
        'Loading and augmenting is too slow. Raise num_parallel_workers of the slowest dataset op, '
        'cache decoded data, or convert it to MindRecord on local disk.',
        'The host has batches ready, but they reach the device late. Send smaller batches (uint8 '
        'rather than float32), and bind the process to CPU cores near its device.'
    ) AS advice
FROM data_queue_summary
LEFT JOIN fetches USING (capture)
LEFT JOIN _extents USING (capture)
WHERE 'warning' IN (data_process, tdt)
