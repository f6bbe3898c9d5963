-- One row per rule that fired, costliest first, with its costliest few pieces of evidence.
-- Ranks lose their time side by side, so a rule costs what it costs on its worst rank.
WITH cases AS (
    SELECT
        rule,
        evidence,
        advice,
        min(title) AS title,
        max(cost_ns) AS cost_ns,
        min(list_position(['high', 'medium', 'low'], priority)) AS urgency,
        list_distinct(list(rank)) AS ranks
    FROM of_run('findings')
    GROUP BY ALL
)

SELECT
    rule,
    min(title) AS title,
    max(cost_ns) AS cost_ns,
    ['high', 'medium', 'low'][min(urgency)] AS priority,
    list_distinct(flatten(list(ranks))) AS ranks,
    count(*) AS case_count,
    list(
        {'evidence': evidence, 'advice': advice, 'ranks': ranks}
        ORDER BY cases.cost_ns DESC NULLS LAST, list_min(ranks), evidence
    )[:3] AS cases
FROM cases
GROUP BY rule
ORDER BY cost_ns DESC NULLS LAST, rule
