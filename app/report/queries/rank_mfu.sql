-- One row per rank that ran a kernel with a FLOPs formula.
SELECT
    rank,
    weighted_avg(matmul_mfu, matmul_ns) AS matmul_mfu,
    avg(step_mfu) AS step_mfu,
    avg(covered_share) AS covered_share
FROM of_run('mfu')
SEMI JOIN (FROM of_run('step_breakdown') WHERE complete) USING (capture, step)
GROUP BY rank
HAVING sum(flops) > 0 AND count(step_mfu) > 0
ORDER BY rank
