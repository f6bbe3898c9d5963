-- checks: one row per rule on a capture.
-- A rule on a run fires on the ranks that it names, and on every rank if one of those has no data.
WITH loaded AS (
    SELECT capture, run, rank FROM captures WHERE status != 'failed'
),

of_runs AS (
    SELECT result.* REPLACE (loaded.rank AS rank)
    FROM (
        SELECT job, run, rule, outcome, reason, unnest(coalesce(_ranks, [rank])) AS rank FROM _run_rule_results
    ) AS result
    LEFT JOIN loaded USING (run, rank)
),

fired_on_runs AS (
    SELECT capture, rule, reason FROM of_runs JOIN loaded USING (run, rank) WHERE outcome = 'fired'
    UNION ALL
    SELECT capture, rule, reason
    FROM (
        SELECT run, rule, min(reason) AS reason
        FROM of_runs
        WHERE outcome = 'fired' AND rank IS NULL
        GROUP BY ALL
    )
    JOIN loaded USING (run)
),

results AS (
    SELECT capture, rule, outcome, reason FROM _capture_rule_results
    UNION ALL
    SELECT capture, rule, 'fired', reason FROM fired_on_runs
    UNION ALL
    SELECT capture, rule, if(outcome = 'skipped', outcome, 'passed'), reason
    FROM (
        SELECT DISTINCT run, rule, outcome, if(outcome = 'skipped', reason, NULL) AS reason
        FROM of_runs
    )
    JOIN loaded USING (run)
    ANTI JOIN fired_on_runs USING (capture, rule)
    UNION ALL
    SELECT capture, rule, 'skipped', 'the capture failed to load'
    FROM captures
    JOIN (SELECT job, rule FROM _capture_rule_results UNION SELECT job, rule FROM of_runs) USING (job)
    WHERE status = 'failed'
)

SELECT capture, run, rule, outcome, min(reason) AS reason
FROM results
JOIN captures USING (capture)
GROUP BY ALL
