-- findings: one row per rule that fired. A finding is hidden if it gives back clearly more once the
-- job's imbalances are fixed; its evidence then names those.
WITH imbalances AS (
    SELECT
        run, fix, greatest(saving_ns, later_ns) AS weight,
        CASE rule
            WHEN 'straggler' THEN coalesce(as_numbered('rank', ranks), 'the other straggling')
            WHEN 'slow_link' THEN 'the slow link'
            ELSE 'the ' || replace(rule, '_', ' ')
        END AS subject,
        row_number() OVER (PARTITION BY run ORDER BY saving_ns DESC, later_ns DESC, fix) = 1 AS comes_first
    FROM _priced_findings
    WHERE is_imbalance AND 100 * greatest(saving_ns, later_ns) >= step_ns
),

blockers AS (
    SELECT own.run, own.fix, array_to_string(list(subject ORDER BY weight DESC, subject)[:3], ' and ') AS others
    FROM _priced_findings AS own
    JOIN imbalances AS other ON own.run = other.run AND own.fix != other.fix
    WHERE later_ns > 1.25 * saving_ns AND 100 * (later_ns - saving_ns) >= step_ns
    GROUP BY ALL
),

whole_runs AS (
    SELECT run
    FROM runs
    JOIN replays USING (run)
    WHERE trusted AND NOT may_have_more_ranks
    GROUP BY run
    HAVING max(ranks) >= max(ranks_expected)
),

-- The rules speak of steps, also where a whole capture counts as one.
marked_runs AS (
    SELECT run FROM runs EXCEPT (SELECT run FROM step_breakdown JOIN captures USING (capture) GROUP BY run HAVING max(step) = -1)
),

judged AS (
    SELECT
        *,
        200 * saving_ns < step_ns AND 10 * saving_ns < greatest(later_ns, estimate_ns) AS gives_nothing,
        if(others IS NOT NULL AND comes_first, together_ns, cost_ns) * 100 / nullif(step_ns, 0) AS percent
    FROM _priced_findings
    LEFT JOIN blockers USING (run, fix)
    LEFT JOIN (SELECT run, fix, comes_first FROM imbalances) USING (run, fix)
)

SELECT
    run, rank, ranks, rule, title, advice, cost_ns,
    CASE WHEN percent >= 5 THEN 'high' WHEN percent >= 3 THEN 'medium' ELSE coalesce(_priority, 'low') END AS priority,
    CASE
        WHEN saving_ns IS NOT NULL THEN if(run IN (FROM whole_runs), 'replay', 'bound')
        WHEN cost_ns IS NOT NULL THEN 'estimate'
    END AS priced_by,
    CASE WHEN others IS NOT NULL THEN together_ns END AS together_ns,
    concat_ws(
        ' ',
        if(run IN (FROM marked_runs), evidence, regexp_replace(
            replace(evidence, 'A mean step takes', 'The capture takes'), '( in a mean| a) step\b', ' in the capture', 'g'
        )),
        CASE WHEN names_ranks IS NULL AND len(ranks) > 1
            THEN format('That is on rank {}, the worst of {}.', rank, as_numbered('rank', ranks))
        END,
        CASE
            WHEN others IS NOT NULL AND gives_nothing THEN format(
                'Fixing this gives back nothing until you also fix {}. Together they give back {}.',
                others, as_ms(together_ns)
            )
            WHEN others IS NOT NULL THEN format(
                'Fixing this alone gives back {}. If you also fix {}, you get {}.',
                as_ms(saving_ns), others, as_ms(together_ns)
            )
            WHEN gives_nothing THEN
                'Fixing this alone gives back nothing, because the step waits for something else meanwhile.'
        END
    ) AS evidence
FROM judged
