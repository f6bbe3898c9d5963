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
    SELECT ordered.* REPLACE (of_rule.ranks AS ranks)
    FROM ordered
    JOIN (
        SELECT
            job, run, rule,
            min(position) AS position,
            list_sort(list_distinct(flatten(list(coalesce(ranks, [rank]))))) AS ranks
        FROM ordered
        GROUP BY ALL
    ) AS of_rule USING (job, run, position)
)

SELECT *, row_number() OVER (PARTITION BY job, run ORDER BY position) AS place FROM costliest
