-- One row per rank with experts that has peers: how far its grouped matmuls exceed their mean.
-- The k-th of a step is compared across the expert group, since sums hide an imbalance that moves from
-- layer to layer. A rank whose other kernels are slow too is a straggler, and is left out.
CREATE VIEW _expert_loads AS
WITH matmuls AS (
    SELECT
        run, rank, own.step, expert_group, duration_ns,
        row_number() OVER (PARTITION BY timeline ORDER BY kernel_id) AS turn
    FROM _expert_kernels AS kernel
    JOIN _rank_steps AS own ON kernel.capture = own.capture AND kernel.step = own_step
    JOIN (SELECT timeline, expert_group FROM _rank_loads) USING (timeline)
    ANTI JOIN (FROM _suspects WHERE cause = 'compute') USING (timeline)
    WHERE is_matmul
),

compared AS (
    SELECT
        *,
        avg(duration_ns) OVER peers AS mean_ns,
        rank = arg_max(rank, (duration_ns, -rank)) OVER peers AS is_busiest
    FROM matmuls
    WINDOW peers AS (PARTITION BY run, step, expert_group, turn)
    QUALIFY count(*) OVER peers > 1
)

SELECT
    run, rank, expert_group,
    sum(mean_ns) AS even_ns,
    sum(if(is_busiest, duration_ns - mean_ns, 0)) AS excess_ns,
    excess_ns / nullif(sum(excess_ns) OVER (PARTITION BY run, expert_group), 0) AS share,
    sum(excess_ns) OVER (PARTITION BY run, expert_group) AS group_excess_ns,
    share > 2 / 3 AND 2 * group_excess_ns > max(sum(if(is_busiest, duration_ns - mean_ns, 0))) OVER (PARTITION BY run)
        AS is_overloaded
FROM compared
GROUP BY run, rank, expert_group
