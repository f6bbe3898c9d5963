-- One row per rule that fired, in the order of top_findings, with its three costliest cases.
WITH cases AS (
    SELECT rule, evidence, advice, max(cost_ns) AS case_ns,
        list_distinct(flatten(list(coalesce(ranks, [rank])))) AS case_ranks
    FROM of_run('findings')
    GROUP BY ALL
)

SELECT
    place, rule, top.rank, title, cost_ns, together_ns, priced_by, priority, ranks,
    count(*) AS case_count,
    list(
        {'evidence': cases.evidence, 'advice': cases.advice, 'ranks': case_ranks}
        ORDER BY case_ns DESC NULLS LAST, list_min(case_ranks), cases.evidence
    )[:3] AS cases
FROM of_run('top_findings') AS top
JOIN cases USING (rule)
GROUP BY ALL
ORDER BY place
