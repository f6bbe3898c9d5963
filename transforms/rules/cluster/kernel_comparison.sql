-- title: Where the slowest rank of a stage computes longer than the fastest
-- scope: run
-- needs: op_statistics
-- ranks: 2
-- advice: If all op types are slower by a similar share, suspect the card. If only a few are,
--   compare their shapes and call counts on the two ranks in kernel_details.
WITH op_types AS (
    SELECT
        run, rank, op_type,
        coalesce(stage, 0) AS pipeline_stage,
        sum(total_ns) / greatest(any_value(steps), 1) AS op_ns
    FROM op_statistics
    JOIN captures USING (run, rank, capture)
    LEFT JOIN stragglers USING (run, rank)
    -- op_statistics cannot leave a step out, and a fused kernel's time is mostly waiting.
    WHERE capture NOT IN (SELECT capture FROM _incomplete_steps)
        AND _op_class(NULL, op_type) != 'fused_communication'
    GROUP BY ALL
),

stages AS (
    SELECT
        run,
        count(*) AS ranks,
        arg_max(rank, (kernel_ns, -rank)) AS slowest,
        arg_min(rank, (kernel_ns, rank)) AS fastest,
        min(kernel_ns) AS fastest_ns,
        max(kernel_ns) - fastest_ns AS excess_ns
    FROM (SELECT run, pipeline_stage, rank, round(sum(op_ns)) AS kernel_ns FROM op_types GROUP BY ALL)
    GROUP BY run, pipeline_stage
    QUALIFY row_number() OVER (PARTITION BY run ORDER BY excess_ns DESC, ranks DESC, slowest) = 1
),

differences AS (
    SELECT
        run, slowest, fastest, excess_ns, op_type,
        sum(if(rank = slowest, op_ns, 0)) AS slow_ns,
        sum(if(rank = fastest, op_ns, 0)) AS fast_ns
    FROM stages
    JOIN op_types USING (run)
    WHERE excess_ns * 20 > fastest_ns AND rank IN (slowest, fastest)
    GROUP BY ALL
)

SELECT
    run,
    format(
        'Kernels take {} a step longer on rank {} than on rank {}: {}.',
        as_ms(excess_ns), slowest, fastest,
        top_items(
            format('{} {} against {}', op_type, as_ms(slow_ns), as_ms(fast_ns)), slow_ns - fast_ns
        )
    ) AS evidence
FROM differences
WHERE slow_ns > fast_ns
GROUP BY run, slowest, fastest, excess_ns

UNION ALL BY NAME

SELECT run, 'no two ranks of one stage have kernels' AS skipped FROM stages WHERE ranks = 1
