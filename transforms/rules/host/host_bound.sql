-- title: The device waits for its host
-- scope: run
-- needs: step_breakdown
-- advice: Launch fewer kernels or launch them sooner: compile the model or capture it as a graph, use
--   fused ops, raise the batch size, and take synchronizations out of the step. The profiler slows
--   the host too, above all with stacks and shapes, so check against a step without it.
-- The cost leaves out what a straggler or another rule explains.
WITH causes AS (
    SELECT run, cause, sum(total_ns) AS cause_ns FROM idle_time GROUP BY ALL
),

by_rank AS (
    SELECT run, rank, avg(idle_ns) AS rank_ns FROM _rank_loads GROUP BY ALL
),

idle AS (
    SELECT run, avg(rank_ns) AS mean_ns, min(rank_ns) AS least_ns FROM by_rank GROUP BY run
),

listed AS (
    SELECT run, top_items(replace(cause, '_', ' ') || ' ' || as_percent(share), share) AS causes
    FROM (SELECT *, cause_ns / sum(cause_ns) OVER (PARTITION BY run) AS share FROM causes)
    WHERE share >= 0.1
    GROUP BY run
)

SELECT
    run,
    least_ns * steps AS cost_ns,
    'host_bound' AS _fix,
    format('A device idles {} in a mean step.', as_ms(greatest(0, mean_ns)))
        || coalesce(' By cause in idle_time: ' || listed.causes || '.', '') AS evidence
FROM idle
JOIN _worthwhile('host_bound', 0.05) USING (run)
LEFT JOIN listed USING (run)
WHERE coalesce(is_worthwhile, least_ns >= 0.1 * step_ns)
