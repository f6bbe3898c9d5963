-- One row per op type, over all ranks and iterations.
SELECT
    op_type,
    sum(op_count) AS calls,
    sum(fops) / 1e9 AS gigafops,
    gigafops / sum(gigafops) OVER () AS share
FROM of_run('cluster_fops')
GROUP BY op_type
HAVING gigafops > 0
ORDER BY gigafops DESC, op_type
