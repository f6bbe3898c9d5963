-- kernel_waits: one row per rank in a kernel that communicates, matched across ranks.
SELECT
    capture, run, collective_id, kernel_id, step, name, op_type, duration_ns,
    min(duration_ns) OVER members AS transit_ns,
    duration_ns - transit_ns AS wait_ns,
    arg_min(rank, (duration_ns, rank)) OVER members AS last_rank
FROM _fused_kernels
JOIN (SELECT run, rank, -op_id AS kernel_id, collective_id FROM _matches WHERE op_id < 0)
    USING (run, rank, kernel_id)
WINDOW members AS (PARTITION BY run, collective_id)
QUALIFY count(*) OVER members > 1
