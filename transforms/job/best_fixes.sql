-- best_fixes: one row for each of the three findings of a run whose fixes give most back.
WITH best AS (
    FROM _priced_findings
    SEMI JOIN (SELECT run, fixes[1] AS fix FROM _joint_savings WHERE len(fixes) = 1) USING (run, fix)
    QUALIFY row_number() OVER (PARTITION BY run ORDER BY greatest(saving_ns, later_ns) DESC, fix) <= 3
),

placed AS (
    SELECT *, row_number() OVER in_turn AS place, list_sort(list(fix) OVER in_turn) AS fixes
    FROM best
    WINDOW in_turn AS (PARTITION BY run ORDER BY saving_ns DESC, fix)
)

SELECT run, place, rule, rank, title, cost_ns, joint.saving_ns AS together_ns
FROM placed
JOIN _joint_savings AS joint USING (run, fixes)
