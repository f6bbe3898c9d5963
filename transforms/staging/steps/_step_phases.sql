-- One row per step of a server: prefill, decode or both.
-- An annotation counts the requests of each kind. Otherwise the step's attentions tell. A server puts only
-- those that decode into a graph.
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
    SELECT
        capture, step,
        bool_or(prefills) AS prefills,
        bool_or(coalesce(NOT prefills, is_in_graph)) AS decodes,
        max(tokens) AS most_tokens
    FROM (
        SELECT DISTINCT capture, step, op_type, input_shapes, model_id IS NOT NULL OR launches_graph AS is_in_graph
        FROM kernel_details
        LEFT JOIN _graph_launches USING (capture, connection_id)
        WHERE op_class = 'attention'
    )
    LEFT JOIN _attention_phases USING (capture, op_type, input_shapes)
    WHERE _is_serving_attention(op_type)
    GROUP BY ALL
),

norms AS (
    SELECT capture, step, elements(parse_shapes(arg_min(input_shapes, kernel_id))[1][:-2]) AS all_tokens
    FROM kernel_details
    SEMI JOIN attentions USING (capture, step)
    WHERE op_type ILIKE '%norm%'
    GROUP BY capture, step
),

-- Far more tokens than any known attention has are those of a prompt.
by_shapes AS (
    SELECT capture, step, prefills OR all_tokens > 2 * most_tokens + 32 AS prefills, decodes
    FROM attentions
    LEFT JOIN norms USING (capture, step)
)

SELECT capture, step, CASE WHEN prefills AND decodes THEN 'mixed' WHEN prefills THEN 'prefill' WHEN decodes THEN 'decode' END AS phase
FROM (
    FROM annotated
    UNION ALL
    SELECT capture, step, prefills, decodes FROM by_shapes ANTI JOIN annotated USING (capture, step)
)
