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
SEMI JOIN (
    SELECT capture, max(seq) AS seq
    FROM _communication_pieces
    GROUP BY capture, task_key, CASE WHEN task_key IS NULL THEN seq END
) USING (capture, seq)
