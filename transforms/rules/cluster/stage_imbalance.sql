-- title: Pipeline stages have uneven work
-- scope: run
-- needs: stragglers
-- ranks: 2
-- advice: Move layers from the heavy stage to a lighter one. The stage that holds the embedding or
--   the loss head needs fewer of them.
WITH heavy AS (
    SELECT
        run,
        max(over_mean_ns) AS excess_ns,
        max(over_lightest_ns) AS lead_ns,
        max(slowdown) AS slowdown,
        list(stage) AS stages,
        list_sort(flatten(list(ranks))) AS ranks
    FROM _stage_loads
    LEFT JOIN _stage_speeds USING (run, stage)
    WHERE is_heavy
    GROUP BY run
)

SELECT
    run,
    excess_ns * steps AS cost_ns,
    'stage_imbalance' AS _fix,
    format(
        'S{} ({}) compute{} {} a step longer than the lightest stage.',
        as_numbered('stage', stages)[2:], as_numbered('rank', ranks),
        if(len(stages) = 1, 's', ' up to'), as_ms(lead_ns)
    ) || if(slowdown > 1.1, format(
        ' Kernels of the same shapes take {} longer there, so check the devices too.',
        as_percent(slowdown - 1)
    ), '') AS evidence
FROM heavy
JOIN runs USING (run)
