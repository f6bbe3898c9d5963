-- findings: one row per rule that fired. A rule's cost is over all complete steps; here it is per step,
-- and never more than the step.
-- In a capture that has only data-pipeline files, each fetch of a batch is a step.
WITH fetches AS (
    SELECT
        capture,
        count(*) AS batches,
        (max(clock_ns + wait_ns) - min(clock_ns)) / batches AS batch_ns
    FROM get_next_waits
    GROUP BY ALL
),

fired AS (
    SELECT
        run, result.rank, rule, title, evidence, advice,
        CASE WHEN complete_steps > 0 OR captures.steps = 0 THEN cost_ns END AS cost_ns,
        coalesce(nullif(complete_steps, 0), batches) AS steps,
        coalesce(step_ns, batch_ns) AS step_ns
    FROM _capture_rule_results AS result
    JOIN captures USING (capture)
    JOIN _extents USING (capture)
    LEFT JOIN fetches USING (capture)
    WHERE outcome = 'fired'

    UNION ALL

    SELECT run, rank, rule, title, evidence, advice, cost_ns, steps, step_ns
    FROM _run_rule_results
    JOIN runs USING (run)
    WHERE outcome = 'fired'
),

priced AS (
    SELECT
        * REPLACE (CASE WHEN cost_ns >= 0 THEN least(cost_ns / greatest(steps, 1), step_ns) END AS cost_ns)
    FROM fired
)

SELECT
    *,
    CASE
        WHEN cost_ns * 100 >= 5 * nullif(step_ns, 0) THEN 'high'
        WHEN cost_ns * 100 >= 3 * nullif(step_ns, 0) THEN 'medium'
        ELSE 'low'
    END AS priority
FROM priced
