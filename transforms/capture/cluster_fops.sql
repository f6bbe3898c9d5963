-- cluster_fops: one row per operator type in one iteration.
-- A kernel with a NULL count is left out, and `problems` says so.
SELECT
    capture, model_id, iteration_id, op_type,
    count(*) AS op_count,
    sum(kernel_fops) AS fops,
    fops / nullif(sum(fops) OVER (PARTITION BY capture, model_id, iteration_id), 0) AS share,
    sum(core_ns) AS total_time_ns
FROM _counted_fops
GROUP BY capture, model_id, iteration_id, op_type
