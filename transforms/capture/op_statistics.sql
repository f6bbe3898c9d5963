-- op_statistics: one row per operator type on one core type.
-- Streams run in parallel, so total_ns can exceed the wall time of the capture.
SELECT
    capture,
    coalesce(op_type, name) AS op_type,
    task_type,
    count(*) AS calls,
    sum(duration_ns) AS total_ns,
    avg(duration_ns) AS avg_ns,
    stddev_samp(duration_ns) AS stddev_ns,
    min(duration_ns) AS min_ns,
    quantile_cont(duration_ns, [0.25, 0.5, 0.75])[1] AS q1_ns,
    quantile_cont(duration_ns, [0.25, 0.5, 0.75])[2] AS median_ns,
    quantile_cont(duration_ns, [0.25, 0.5, 0.75])[3] AS q3_ns,
    max(duration_ns) AS max_ns,
    total_ns / nullif(sum(total_ns) OVER (PARTITION BY capture), 0) AS share
FROM kernel_details
WHERE kind = 'compute' AND duration_ns IS NOT NULL
GROUP BY capture, coalesce(kernel_details.op_type, name), task_type
