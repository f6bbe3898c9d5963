-- communication_statistics: one row per type of communication op, over the ranks of a run.
WITH ops AS (
    SELECT run, op.rank, '' AS category, op_type AS name, duration_ns, size_bytes
    FROM communication_ops AS op
    JOIN captures USING (capture)
)

SELECT *, name AS op_type
FROM duration_distribution(ops)
LEFT JOIN (SELECT run, name, sum(size_bytes) AS size_bytes FROM ops GROUP BY ALL) USING (run, name)
LEFT JOIN (SELECT run, op_type AS name, sum(wait_ns) AS wait_ns FROM collective_waits GROUP BY ALL)
    USING (run, name)
