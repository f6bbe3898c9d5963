-- One row per reason for skipping rules on the same ranks.
WITH per_rule AS (
    SELECT rule, reason, list_sort(list(DISTINCT rank)) AS ranks
    FROM of_run('checks')
    WHERE outcome = 'skipped'
    GROUP BY ALL
)

SELECT reason, ranks, list_sort(list(rule)) AS rules
FROM per_rule
GROUP BY reason, ranks
ORDER BY len(ranks) DESC, len(rules) DESC, reason, ranks
