-- One row per finding that ranks wait for each other, the costliest first.
SELECT
    rule, cost_ns, together_ns,
    coalesce(ranks, list_filter([rank], lambda own: own IS NOT NULL)) AS ranks,
    rank IS NULL AND has_rotation AS is_rotating,
    coalesce(cause, if(is_rotating, 'host', 'not_profiled')) AS cause,
    200 * cost_ns < (SELECT step_ns FROM of_run('runs')) AND priority = 'low' AS gives_nothing
FROM of_run('findings')
LEFT JOIN of_run('stragglers') USING (rank)
CROSS JOIN (SELECT count(*) > 0 AS has_rotation FROM of_run('stragglers') WHERE pattern = 'rotating')
WHERE rule IN ('straggler', 'uneven_work', 'expert_imbalance', 'stage_imbalance')
ORDER BY cost_ns DESC, together_ns DESC, rank
