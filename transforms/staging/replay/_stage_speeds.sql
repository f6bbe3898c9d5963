-- One row per stage of a pipeline: how much longer the same kernels, on the same shapes, take there
-- than on the median stage. A heavy stage runs more kernels; a slow one runs the same ones slower.
CREATE TABLE _stage_speeds AS
WITH pipelined AS (
    FROM _stages QUALIFY min(stage) OVER (PARTITION BY run) < max(stage) OVER (PARTITION BY run)
),

by_rank AS (
    SELECT
        run, stage, capture, name, input_shapes,
        count(*) AS calls,
        avg(duration_ns) AS mean_ns
    FROM kernel_details
    JOIN pipelined USING (capture)
    WHERE kind = 'compute' AND op_class != 'fused_communication' AND input_shapes != ''
        AND NOT _is_grouped_matmul(op_type)
    GROUP BY ALL
),

by_stage AS (
    SELECT
        run, stage,
        sum(calls) AS all_calls,
        quantile_disc(mean_ns, 0.5) AS own_ns,
        quantile_disc(own_ns, 0.5) OVER same_kernel AS usual_ns
    FROM by_rank
    GROUP BY run, stage, name, input_shapes
    WINDOW same_kernel AS (PARTITION BY run, name, input_shapes)
    QUALIFY count(*) OVER same_kernel > 1
)

SELECT run, stage, round(sum(all_calls * own_ns) / nullif(sum(all_calls * usual_ns), 0), 6) AS slowdown
FROM by_stage
GROUP BY ALL
