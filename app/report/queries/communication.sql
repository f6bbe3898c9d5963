-- One row per type of communication op, most time first.
FROM of_run('communication_statistics') WHERE total_ns > 0 ORDER BY total_ns DESC, op_type
