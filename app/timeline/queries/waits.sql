-- One row per rank of $ranks that waited in an op or a kernel for another of them, which came last.
WITH members AS (
    SELECT collective_id, rank, last_rank, wait_ns, op_id AS id, 'op' AS kind FROM of_run('collective_waits')
    UNION ALL
    SELECT collective_id, rank, last_rank, wait_ns, kernel_id, 'kernel' FROM of_run('kernel_waits')
)

SELECT own.kind, own.rank, own.id, last.rank AS last_rank, last.id AS last_id
FROM members AS own
JOIN members AS last
    ON own.collective_id = last.collective_id AND own.kind = last.kind AND own.last_rank = last.rank
WHERE own.wait_ns > 0 AND own.rank != last.rank AND list_contains($ranks, own.rank) AND list_contains($ranks, last.rank)
ORDER BY ALL
