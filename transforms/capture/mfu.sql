-- mfu: one row per step that has kernels with shapes, or ranges that state their FLOPs.
WITH kernels AS (FROM _kernel_flops),

ranges AS (FROM _flops_ranges),

-- A range counts only if shapes have not already counted one of its kernels.
stated_ranges AS (
    SELECT ranges.capture, min(step) AS step, ranges.flops, sum(duration_ns) AS duration_ns
    FROM (SELECT * FROM kernels SEMI JOIN ranges USING (capture)) AS kernel
    ASOF JOIN ranges ON kernel.capture = ranges.capture AND kernel.start_ns >= ranges.start_ns
    WHERE kernel.start_ns < ranges.end_ns AND ranges.flops > 0
    GROUP BY ranges.capture, ranges.start_ns, ranges.flops
    HAVING count(coalesce(matmul_flops, attention_flops, other_flops)) = 0
),

stated AS (
    SELECT capture, step, sum(flops) AS stated_flops, sum(duration_ns) AS stated_ns
    FROM stated_ranges
    GROUP BY ALL
),

per_step AS (
    SELECT
        capture, step,
        bool_or(has_shapes) AS has_shapes,
        coalesce(sum(matmul_flops), 0) AS matmul_flops,
        coalesce(sum(attention_flops), 0) AS attention_flops,
        coalesce(sum(other_flops), 0) AS other_flops,
        sum(matmul_flops / peak_factor) AS matmul_load,
        sum(duration_ns) FILTER (matmul_flops IS NOT NULL) AS matmul_ns,
        sum(duration_ns) FILTER (coalesce(matmul_flops, attention_flops, other_flops) IS NOT NULL) AS covered_ns,
        sum(duration_ns) AS kernel_ns
    FROM kernels
    GROUP BY ALL
)

SELECT
    per_step.*,
    matmul_flops + attention_flops + other_flops + coalesce(stated_flops, 0) AS flops,
    matmul_load / nullif(matmul_ns * peak_tflops * 1000, 0) AS matmul_mfu,
    (flops - matmul_flops + coalesce(matmul_load, 0)) / nullif(step_ns * peak_tflops * 1000, 0)
        AS step_mfu,
    (coalesce(covered_ns, 0) + coalesce(stated_ns, 0)) / nullif(kernel_ns, 0) AS covered_share
FROM per_step
JOIN hardware USING (capture)
LEFT JOIN stated USING (capture, step)
LEFT JOIN step_breakdown USING (capture, step)
WHERE has_shapes OR stated_flops IS NOT NULL
