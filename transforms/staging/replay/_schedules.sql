-- One row per run with a pipeline whose last stage has kernels: the passes that a rank makes each way
-- in a step, which is micro-batches times chunks.
-- They are counted in the stretches of computing between the last stage's point-to-point ops. If its
-- first and last stretch begin alike, each holds a forward and a backward pass, as in 1F1B. Otherwise
-- those two hold one of each between them.
CREATE VIEW _schedules AS
WITH last_stages AS (
    SELECT
        run,
        greatest(max(stage) + 1, max(pipeline_parallel_size), max(len(global_ranks))) AS stages,
        arg_max((capture, own_step), (stage, step, -rank)) AS example,
        max(stage) AS last_stage
    FROM _rank_steps
    JOIN _stages USING (run, rank, capture)
    JOIN captures USING (run, rank, capture)
    LEFT JOIN (SELECT capture, global_ranks FROM parallel_groups WHERE role = 'pp') USING (capture)
    WHERE has_kernels
    GROUP BY run
    HAVING stages > 1
),

kernels AS (
    SELECT
        last_stages.run, kernel.kind, kernel.name, kernel.start_ns, kernel.duration_ns,
        count_if(op.is_p2p AND _role_kind(role) IS NULL) OVER own AS ops_before,
        count_if(op.is_p2p AND _role_kind(role) IS NULL) OVER (PARTITION BY last_stages.run) AS ops
    FROM last_stages
    JOIN kernel_details AS kernel ON (kernel.capture, kernel.step) = example
    LEFT JOIN _op_transits AS op USING (capture, op_id)
    WHERE last_stage + 1 = stages
    WINDOW own AS (PARTITION BY last_stages.run ORDER BY kernel_id)
),

stretches AS (
    SELECT run, ops_before, count(*) AS size, arg_min(name, start_ns) AS opening
    FROM kernels
    WHERE kind = 'compute' AND ops_before BETWEEN 1 AND ops - 1
    GROUP BY run, ops_before
    QUALIFY 10 * sum(duration_ns) > max(sum(duration_ns)) OVER (PARTITION BY run)
),

counted AS (
    SELECT
        run,
        if(
            arg_min(opening, ops_before) = arg_max(opening, ops_before),
            count(*),
            round(sum(size) / (arg_min(size, ops_before) + arg_max(size, ops_before)))
        )::BIGINT AS passes
    FROM stretches
    GROUP BY run
)

SELECT run, stages, passes, (stages - 1) / (passes + stages - 1) AS least_share
FROM last_stages
LEFT JOIN counted USING (run)
