-- One row per rank: the operations that the hardware counted in its mean iteration.
SELECT rank, avg(fops) / 1e9 AS gigafops
FROM of_run('fops_totals')
GROUP BY rank
HAVING sum(fops) > 0
ORDER BY rank
