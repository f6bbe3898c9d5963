-- best_fixes: one row for each finding in the set of up to three whose fixes give most back together.
-- A fix must add half a percent of the step, so one fault that two rules report is listed once.
WITH priced AS (
    SELECT run, list(fix) AS of_findings, max(step_ns) AS step_ns FROM _priced_findings GROUP BY run
),

best AS (
    SELECT run, fixes
    FROM _joint_savings
    JOIN priced USING (run)
    WHERE list_has_all(of_findings, fixes) AND 200 * saving_ns >= step_ns
    QUALIFY row_number() OVER (PARTITION BY run ORDER BY saving_ns - len(fixes) * step_ns / 200 DESC, fixes) = 1
),

placed AS (
    SELECT *, row_number() OVER in_turn AS place, list_sort(list(fix) OVER in_turn) AS fixes
    FROM _priced_findings
    SEMI JOIN (SELECT run, unnest(fixes) AS fix FROM best) USING (run, fix)
    WINDOW in_turn AS (PARTITION BY run ORDER BY saving_ns DESC, fix)
)

SELECT
    run, place, rule, rank, title, cost_ns, joint.saving_ns AS together_ns,
    (SELECT max(priced_by) FROM findings WHERE findings.run = placed.run AND findings.rule = placed.rule) AS priced_by
FROM placed
JOIN _joint_savings AS joint USING (run, fixes)
