-- title: The work is uneven between the ranks
-- scope: run
-- needs: stragglers, step_breakdown
-- ranks: 2
-- advice: This points at the data, not at a bad card. Give each rank and micro-batch the same amount
--   of work: pack or batch the samples by sequence length, counting attention as its square.
-- Jitter alone costs a few percent in any job, so the bar is higher than for other rules.
WITH stage_steps AS (
    SELECT
        run, stage, step,
        count(*) AS ranks,
        arg_max(rank, (work_ns, -rank)) AS slowest,
        max(work_ns) - avg(work_ns) AS lead_ns
    FROM _rank_loads
    ANTI JOIN (FROM _suspects WHERE cause = 'compute') USING (timeline)
    WHERE has_figures
    GROUP BY run, stage, step
),

leads AS (
    SELECT
        run,
        max(ranks) AS peers,
        count(*) AS compared_steps,
        count(DISTINCT slowest) AS slowest_ranks,
        avg(lead_ns) AS mean_lead_ns
    FROM stage_steps
    GROUP BY run, stage
    QUALIFY row_number() OVER (PARTITION BY run ORDER BY mean_lead_ns DESC, stage) = 1
)

SELECT
    run,
    mean_lead_ns * steps AS cost_ns,
    'uneven_work' AS _fix,
    CASE
        WHEN mean_lead_ns < 0.02 * step_ns THEN
            'The ranks do equal work in a step, but not between one communication op and the next, '
            'so they keep waiting for each other.'
        ELSE format(
            'The slowest rank of a step computes {} longer than the mean of its peers. In {}, that '
            'was {}.',
            as_ms(mean_lead_ns), as_count(compared_steps, 'step'),
            if(slowest_ranks = 1, 'one rank, which does not stand out enough to be blamed',
                slowest_ranks || ' different ranks')
        )
    END AS evidence
FROM leads
JOIN _worthwhile('uneven_work', 0.05) USING (run)
WHERE coalesce(is_worthwhile, mean_lead_ns >= 0.05 * step_ns)
