-- module_time: one row per module and direction.
SELECT capture, module, direction, count(*) AS kernels, coalesce(sum(duration_ns), 0) AS total_ns
FROM kernel_details
WHERE kind = 'compute'
GROUP BY ALL
