-- title: Communication is slow while matmuls run
-- needs: communication_bandwidth, op_statistics.task_type
-- vendors: ascend
-- advice: Both compete for memory bandwidth. Time the step with the overlap of communication and
--   computing switched off, and keep whichever is faster.
-- Under 1 MB an op is slow whatever runs beside it.
WITH slow_transfers AS (
    SELECT capture, step, name, group_hash, sum(size_bytes) / sum(transit_ns) AS rate
    FROM communication_bandwidth
    WHERE link_type NOT IN ('RDMA', 'LOCAL') AND transit_ns > 0
    GROUP BY ALL
    HAVING rate < 14.4 AND sum(size_bytes) >= 1e6
),

slow_ops AS (
    SELECT op.capture, op.name, start_ns, end_ns, rate
    FROM communication_ops AS op
    JOIN slow_transfers AS slow
        ON op.capture = slow.capture
        AND op.name = slow.name
        AND op.step IS NOT DISTINCT FROM slow.step
        AND op.group_hash IS NOT DISTINCT FROM slow.group_hash
),

matmuls AS (
    SELECT capture, start_ns, max(end_ns) OVER (PARTITION BY capture ORDER BY start_ns) AS reach_ns
    FROM kernel_details
    SEMI JOIN _matmul_types USING (op_type)
)

SELECT
    op.capture,
    format(
        '{} overlapped a matmul and moved under 14.4 GB/s; the slowest, {}, moved {:.1f} GB/s.',
        as_count(count(*), 'op'), arg_min(name, (rate, name)), min(rate)
    ) AS evidence
FROM slow_ops AS op
ASOF JOIN matmuls ON op.capture = matmuls.capture AND op.end_ns > matmuls.start_ns
WHERE reach_ns > op.start_ns
GROUP BY op.capture
