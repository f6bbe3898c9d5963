-- title: Communication overlaps no computing
-- scope: run
-- needs: communication_by_role
-- Waits for other ranks are not this rule's, so its estimate counts only the ops' transit.
WITH transits AS (
    SELECT run, rank, role, sum(transit_ns) AS transit_ns
    FROM _op_transits
    SEMI JOIN step_breakdown USING (capture, step)
    WHERE NOT (is_p2p AND _role_kind(role) IS NULL)
    GROUP BY ALL
),

exposed AS (
    SELECT own.run, own.role, avg(least(exposed_ns, coalesce(transit_ns, 0))) AS estimate_ns
    FROM (SELECT run, rank, role, sum(exposed_ns) AS exposed_ns FROM communication_by_role GROUP BY ALL)
        AS own
    LEFT JOIN transits
        ON (own.run, own.rank) = (transits.run, transits.rank) AND own.role IS NOT DISTINCT FROM transits.role
    GROUP BY ALL
),

roles AS (
    SELECT exposed.*, steps, step_ns, is_worthwhile, coalesce(saving_ns, estimate_ns / steps) AS role_ns
    FROM exposed
    JOIN _worthwhile('exposed_communication', 0.03) USING (run)
    LEFT JOIN _savings ON exposed.run = _savings.run AND fix = 'role ' || _text_hash(role)
    WHERE steps > 0
    QUALIFY 20 * role_ns >= max(role_ns) OVER (PARTITION BY exposed.run)
)

SELECT
    run,
    sum(estimate_ns) AS cost_ns,
    'exposed_communication' AS _fix,
    'Transfers that no computing hides lengthen the step, by the role of their group: '
        || top_items(coalesce(role, 'unknown') || ' ' || as_ms(role_ns), role_ns) || '.'
        || coalesce(format(
            ' Some of that may be waiting for {}, which left no data.', as_numbered('rank', any_value(missing))
        ), '') AS evidence,
    CASE arg_max_null(_role_kind(role), (role_ns, role))
        WHEN 'data' THEN
            'Reduce the gradients in buckets during the backward pass, and gather the parameters '
            'during the forward pass (in Megatron: --overlap-grad-reduce, --overlap-param-gather).'
        WHEN 'tensors' THEN
            'Fuse the transfers with their matmuls, keep each tensor-parallel group on one host, or '
            'use fewer tensor-parallel ranks.'
        WHEN 'experts' THEN
            'Overlap the exchange of tokens with the shared experts or with another micro-batch, and '
            'keep each expert group on as few hosts as possible.'
        ELSE 'Start these ops earlier and without blocking, so that kernels run meanwhile, or send less.'
    END || ' The cost is that of hiding all of it.' AS advice
FROM roles
LEFT JOIN (SELECT run, flatten(list(ranks_missing)) AS missing FROM communication_groups GROUP BY run)
    USING (run)
GROUP BY run, is_worthwhile, steps, step_ns
HAVING coalesce(is_worthwhile, cost_ns / steps >= 0.03 * step_ns)
