-- fops_totals: one row per iteration.
SELECT
    capture, model_id, iteration_id,
    sum(op_count) AS op_count,
    sum(fops) AS fops,
    sum(total_time_ns) AS total_time_ns,
    sum(fops) / nullif(sum(total_time_ns), 0) / 1000 AS tflops  -- one operation a ns is 10^9 a second
FROM cluster_fops
GROUP BY ALL
