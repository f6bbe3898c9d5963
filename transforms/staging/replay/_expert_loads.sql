-- One row per rank with experts that has peers: how far its grouped matmuls exceed their mean.
-- The k-th of a step is compared across the stage, since sums hide an imbalance that moves from layer
-- to layer. A rank whose other kernels are slow too is a straggler, and is left out.
CREATE TABLE _expert_loads AS
WITH matmuls AS (
    SELECT
        run, rank, own.step, stage, duration_ns,
        row_number() OVER (PARTITION BY timeline ORDER BY kernel_id) AS turn
    FROM _expert_kernels AS kernel
    JOIN _rank_steps AS own ON kernel.capture = own.capture AND kernel.step = own_step
    JOIN _stages USING (run, rank)
    ANTI JOIN (FROM _suspects WHERE cause = 'compute') USING (timeline)
    WHERE is_matmul
),

compared AS (
    SELECT *, avg(duration_ns) OVER peers AS mean_ns, max(duration_ns) OVER peers AS longest_ns
    FROM matmuls
    WINDOW peers AS (PARTITION BY run, step, stage, turn)
    QUALIFY count(*) OVER peers > 1
)

SELECT
    run, rank,
    sum(mean_ns) AS even_ns,
    sum(duration_ns - mean_ns) AS excess_ns,
    sum(longest_ns - mean_ns) AS busiest_excess_ns,
    2 * excess_ns > max(sum(longest_ns - mean_ns)) OVER (PARTITION BY run) AS is_overloaded
FROM compared
GROUP BY run, rank
