-- top_findings: one row per rule that fired in a run, with its costliest finding.
WITH ordered AS (
    SELECT *, row_number() OVER (
        PARTITION BY job, run
        ORDER BY list_position(['high', 'medium', 'low'], priority),
            coalesce(cost_ns = 0, false), cost_ns DESC, rule, rank, evidence
    ) AS position
    FROM findings
),

costliest AS (
    SELECT * REPLACE (list_sort(list_distinct(flatten(list(coalesce(ranks, [rank])) OVER same_rule))) AS ranks)
    FROM ordered
    WINDOW same_rule AS (PARTITION BY job, run, rule)
    QUALIFY position = min(position) OVER same_rule
)

SELECT *, row_number() OVER (PARTITION BY job, run ORDER BY position) AS place FROM costliest
