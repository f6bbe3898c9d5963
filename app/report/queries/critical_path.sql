-- One row per kind of piece on the critical path of the mean trusted step, the longest first.
SELECT
    kind, name,
    sum(duration_ns) / any_value(trusted_steps) AS mean_ns,
    list_sort(list_distinct(list(rank))) AS ranks
FROM of_run('critical_path')
SEMI JOIN (FROM of_run('replays') WHERE trusted) USING (step)
JOIN (SELECT run, trusted_steps FROM of_run('verdicts') WHERE replayed_ns > 0) USING (run)
GROUP BY kind, name
ORDER BY mean_ns DESC, kind, name
