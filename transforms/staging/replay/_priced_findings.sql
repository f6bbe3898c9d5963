-- One row per finding, with its cost in a mean step: the replay's where there is one, else the rule's.
-- A rule's own cost is over all complete steps. In a capture that has only data-pipeline files, each
-- fetch of a batch is a step. The ranks on which a replayed rule fired make one finding.
CREATE TABLE _priced_findings AS
WITH fetches AS (
    SELECT
        capture,
        count(*) AS batches,
        (max(clock_ns + wait_ns) - min(clock_ns)) / batches AS batch_ns
    FROM get_next_waits
    GROUP BY ALL
),

on_captures AS (
    SELECT
        run, result.rank, rule, title, evidence, advice, _priority,
        CASE WHEN shortens IS NOT NULL AND cost_ns IS NOT NULL THEN rule END AS fix,
        CASE WHEN (complete_steps > 0 OR captures.steps = 0) AND cost_ns >= 0
            THEN cost_ns / greatest(coalesce(nullif(complete_steps, 0), batches), 1)
        END AS estimate_ns,
        coalesce(step_ns, batch_ns) AS step_ns
    FROM _capture_rule_results AS result
    JOIN captures USING (capture)
    JOIN _extents USING (capture)
    LEFT JOIN fetches USING (capture)
    WHERE outcome = 'fired'
),

fired AS (
    SELECT *, [rank] AS ranks FROM on_captures WHERE fix IS NULL

    UNION ALL BY NAME

    FROM (
        FROM on_captures
        WHERE fix IS NOT NULL
        QUALIFY row_number() OVER (PARTITION BY run, fix ORDER BY estimate_ns DESC, rank, evidence) = 1
    )
    JOIN (SELECT run, fix, list_sort(list(DISTINCT rank)) AS ranks FROM on_captures GROUP BY ALL) USING (run, fix)

    UNION ALL BY NAME

    SELECT
        run, rank, rule, title, evidence, advice, step_ns,
        _fix AS fix,
        CASE WHEN cost_ns >= 0 THEN cost_ns / greatest(steps, 1) END AS estimate_ns,
        coalesce(_ranks, list_filter([rank], lambda own: own IS NOT NULL)) AS ranks,
        true AS names_ranks
    FROM _run_rule_results
    JOIN runs USING (run)
    WHERE outcome = 'fired'
)

SELECT
    fired.*, saving_ns, later_ns, together_ns, is_imbalance, explained_ns,
    CASE WHEN coalesce(saving_ns, estimate_ns) IS NOT NULL
        THEN least(coalesce(saving_ns, estimate_ns), if(saving_ns IS NULL, step_ns, NULL))
    END AS cost_ns
FROM fired
LEFT JOIN _savings USING (run, fix)
