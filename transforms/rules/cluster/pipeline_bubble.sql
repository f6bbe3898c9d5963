-- title: Pipeline stages wait for each other
-- scope: run
-- needs: step_breakdown
-- advice: Split the batch into twice as many micro-batches, or give each stage twice as many chunks
--   with an interleaved schedule. Either halves the time to fill and to drain the pipeline, which is
--   what the cost stands for. Waiting beyond the schedule's own share comes from uneven work.
WITH by_rank AS (
    SELECT run, rank, avg(exposed_p2p_ns) AS waiting_ns
    FROM step_breakdown
    SEMI JOIN (FROM _op_transits WHERE is_p2p AND _role_kind(role) IS NULL) USING (capture)
    WHERE exposed_p2p_ns IS NOT NULL
    GROUP BY ALL
),

bubbles AS (
    SELECT
        run,
        arg_max(rank, (waiting_ns, -rank)) AS longest_rank,
        max(waiting_ns) AS longest_ns,
        min(waiting_ns) AS shortest_ns
    FROM by_rank
    GROUP BY run
)

SELECT
    run,
    shortest_ns * steps / 2 AS cost_ns,
    'pipeline_bubble' AS _fix,
    format(
        'Rank {} spends {} a step, or {}, in point-to-point ops that nothing overlaps.',
        longest_rank, as_ms(longest_ns), as_percent(longest_ns / step_ns)
    ) || coalesce(format(
        ' With {} stages and {} each way, the schedule itself idles a stage for {}.',
        stages, passes || if(passes = 1, ' pass', ' passes'), as_percent(least_share)
    ), ' The schedule''s own share is unknown without the last stage''s kernels.') AS evidence
FROM bubbles
JOIN _worthwhile('pipeline_bubble', 0.03) USING (run)
LEFT JOIN _schedules USING (run)
WHERE is_worthwhile OR longest_ns >= 0.1 * step_ns

UNION ALL BY NAME

SELECT run, 'the job has no pipeline' AS skipped FROM runs ANTI JOIN bubbles USING (run)
