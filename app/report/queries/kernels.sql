-- One row per op type and core type, most time first.
FROM of_run('kernel_statistics') WHERE total_ns > 0 ORDER BY total_ns DESC, op_type, task_type
