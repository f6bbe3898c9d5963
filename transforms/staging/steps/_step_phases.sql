-- One row per step of a server: prefill, decode or both.
-- An annotation counts the requests of each kind. Otherwise a step decodes if its first norm has as many
-- tokens as its attention has requests, allowing for a graph that pads them.
CREATE VIEW _step_phases AS
WITH annotations AS (
    SELECT
        capture, start_ns,
        regexp_extract(name, 'context_(\d+)\(', 1) != '0' AS prefills,
        regexp_extract(name, 'generation_(\d+)\(', 1) != '0' AS decodes
    FROM _named_ranges
    WHERE regexp_matches(name, '^execute_.*context_\d+\(.*generation_\d+\(')
),

annotated AS (
    SELECT annotations.capture, step, bool_or(prefills) AS prefills, bool_or(decodes) AS decodes
    FROM annotations
    ASOF JOIN (SELECT capture, step, launch_ns FROM kernel_details SEMI JOIN annotations USING (capture)) AS kernel
        ON annotations.capture = kernel.capture AND start_ns <= launch_ns
    GROUP BY ALL
),

attentions AS (
    SELECT capture, step, op_type, _block_table(input_shapes, input_data_types)[1] AS requests,
        parse_shapes(split_part(input_shapes, ';', 1))[1] AS query
    FROM (
        SELECT DISTINCT capture, step, op_type, input_shapes, input_data_types
        FROM kernel_details
        WHERE op_class = 'attention' AND input_shapes IS NOT NULL
    )
    WHERE _is_serving_attention(op_type)
),

tokens AS (
    SELECT capture, step, parse_shapes(arg_min(input_shapes, kernel_id))[1] AS shape,
        elements(shape[:-2]) AS tokens
    FROM kernel_details
    SEMI JOIN attentions USING (capture, step)
    WHERE op_type ILIKE '%norm%'
    GROUP BY capture, step
),

by_shapes AS (
    SELECT
        capture, step,
        max(requests) AS most_requests,
        coalesce(any_value(tokens), max(query[1])) AS all_tokens,
        coalesce(all_tokens > greatest(2 * most_requests, most_requests + 7), NOT bool_or(contains(op_type, 'Incre')))
            AS prefills,
        -- A server that does both in one step calls one attention for each.
        NOT prefills OR bool_or(query[1] = requests) AND count(*) > 1 AS decodes
    FROM attentions
    LEFT JOIN tokens USING (capture, step)
    GROUP BY capture, step
)

SELECT capture, step, CASE WHEN prefills AND decodes THEN 'mixed' WHEN prefills THEN 'prefill' WHEN decodes THEN 'decode' END AS phase
FROM (
    FROM annotated
    UNION ALL
    SELECT capture, step, prefills, decodes FROM by_shapes ANTI JOIN annotated USING (capture, step)
)
