-- cluster_fops: one row per operator type in one iteration. Each row of counters counts once.
-- A kernel with a NULL count is left out, and _doubts says so.
SELECT
    capture,
    model_id,
    coalesce(iteration_id, step) AS iteration_id,
    coalesce(op_type, name) AS op_type,
    count(*) AS op_count,
    sum(aic_cube_fops + aiv_vector_fops) AS fops,
    fops / nullif(sum(fops) OVER (
        PARTITION BY capture, model_id, coalesce(kernel_details.iteration_id, step)
    ), 0) AS share,
    sum(greatest(aic_total_time_ns, aiv_total_time_ns)) AS total_time_ns
FROM kernel_details
WHERE aic_cube_fops IS NOT NULL AND aiv_vector_fops IS NOT NULL
GROUP BY
    capture,
    model_id,
    coalesce(kernel_details.iteration_id, step),
    coalesce(kernel_details.op_type, name)
