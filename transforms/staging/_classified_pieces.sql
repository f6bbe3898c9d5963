-- One row per piece of a communication op, with its link type in the warehouse's words.
-- Where a task is described several times, the last description counts.
CREATE VIEW _classified_pieces AS
SELECT * REPLACE (
    CASE
        WHEN transport = 'RDMA' OR link_type LIKE '%ROCE' THEN 'RDMA'
        WHEN link_type = 'ON_CHIP' THEN 'LOCAL'
        ELSE link_type
    END AS link_type
)
FROM _communication_pieces
LEFT JOIN (
    SELECT capture, task_key, max(seq) AS last_seq
    FROM _communication_pieces
    WHERE task_key IS NOT NULL
    GROUP BY ALL
    HAVING count(*) > 1
) USING (capture, task_key)
WHERE seq = coalesce(last_seq, seq)
