-- kernel_statistics: one row per operator type on one core type, over the ranks of a run.
WITH kernels AS (
    SELECT run, kernel.rank, task_type AS category, coalesce(op_type, name) AS name, duration_ns
    FROM kernel_details AS kernel
    JOIN captures USING (capture)
    WHERE kind = 'compute'
)

SELECT
    *,
    name AS op_type,
    category AS task_type,
    total_ns / nullif(sum(total_ns) OVER (PARTITION BY run), 0) AS share
FROM duration_distribution(kernels)
