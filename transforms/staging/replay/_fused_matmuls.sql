-- One row per matmul that also communicates, with the time of its own computing: its FLOPs at the
-- speed of the rank's other matmuls. It reads public tables only.
CREATE TABLE _fused_matmuls AS
WITH kernels AS (
    SELECT capture, step, kernel_id, duration_ns, flops AS own_flops
    FROM kernel_details
    WHERE op_class = 'fused_communication' AND end_ns IS NOT NULL
)

SELECT
    capture, step, kernel_id,
    least(own_flops * matmul_ns / matmul_flops, 0.95 * coalesce(transit_ns, duration_ns))::BIGINT AS own_ns
FROM kernels
JOIN mfu USING (capture, step)
LEFT JOIN (SELECT capture, kernel_id, transit_ns FROM kernel_waits) USING (capture, kernel_id)
WHERE own_flops > 0 AND matmul_flops > 0 AND own_ns > 0
