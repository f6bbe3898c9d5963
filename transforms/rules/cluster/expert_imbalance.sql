-- title: Some ranks' experts get more tokens than the others'
-- scope: run
-- needs: stragglers, op_statistics
-- ranks: 2
-- advice: Balance the router: raise the weight of its balancing loss, or limit each expert's
--   capacity. In serving, place the busiest experts on different ranks, or replicate them.
WITH worst_groups AS (
    SELECT
        run,
        max(busiest_excess_ns) AS excess_ns,
        arg_max(busiest_excess_ns / nullif(even_ns, 0), (busiest_excess_ns, -rank)) AS overload,
        list(rank ORDER BY rank) FILTER (is_overloaded) AS ranks,
        arg_max(rank, (excess_ns, -rank)) FILTER (is_overloaded) AS busiest
    FROM _expert_loads
    GROUP BY run
)

SELECT
    run,
    busiest AS rank,
    ranks AS _ranks,
    excess_ns AS cost_ns,
    'expert_imbalance' AS _fix,
    format(
        'In each grouped matmul, the busiest rank takes {} longer than the mean of its peers, '
        'or {} a step. {}',
        as_percent(overload), as_ms(excess_ns / steps),
        coalesce('That is mostly ' || as_numbered('rank', ranks) || '.', 'That rank keeps changing.')
    ) AS evidence
FROM worst_groups
JOIN _worthwhile('expert_imbalance', 0.03) USING (run)
WHERE coalesce(is_worthwhile, excess_ns / steps >= 0.03 * step_ns)

UNION ALL BY NAME

SELECT run, 'no two ranks of one stage have grouped matmuls' AS skipped
FROM runs
ANTI JOIN worst_groups USING (run)
