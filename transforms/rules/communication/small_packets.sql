-- title: Many communication ops are too small to fill the links
-- needs: communication_bandwidth
-- vendors: ascend
-- advice: Send fewer, larger messages: raise the gradient bucket size, accumulate gradients over
--   more micro-batches, or shard less (ZeRO 1 or 2 instead of 3).
-- A pipeline's sends and the exchange of a few scalars cannot be gathered into buckets.
WITH ops AS (
    SELECT capture, link_type = 'RDMA' AS is_rdma, sum(size_bytes) AS moved_bytes
    FROM communication_bandwidth
    WHERE link_type != 'LOCAL' AND size_bytes > 0 AND NOT coalesce(is_p2p(name), false)
    GROUP BY capture, step, name, group_hash, is_rdma
    HAVING moved_bytes > 1024
),

transports AS (
    SELECT
        capture,
        if(is_rdma, 'RDMA', 'SDMA') AS transport,
        if(is_rdma, 1, 16) AS least_mb,
        count(*) AS all_ops,
        count(*) FILTER (moved_bytes < if(is_rdma, 1e6, 16e6)) AS small_ops
    FROM ops
    GROUP BY capture, is_rdma
)

SELECT
    capture,
    top_items(
        format('{} of {} {} ops move under {} MB', small_ops, all_ops, transport, least_mb), small_ops
    ) || '.' AS evidence
FROM transports
WHERE small_ops * 5 > all_ops
GROUP BY capture
