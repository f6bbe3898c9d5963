-- One row per finding that has a cost in each step, the costliest first.
SELECT rule, rank, list(step ORDER BY step) AS steps, list(cost_ns ORDER BY step) AS costs_ns
FROM of_run('finding_steps')
GROUP BY rule, rank
ORDER BY rule, sum(cost_ns) DESC, rank
