-- One row per op type and shapes of a server's attention: whether it works on prompts, if the shapes show.
-- Decoding has one token a request, or the same few in every step if it is speculative. A graph pads
-- the tokens to a power of two or a multiple of 8.
CREATE TABLE _attention_phases AS
WITH attentions AS (
    SELECT
        *,
        parse_shapes(split_part(input_shapes, ';', 1))[1] AS query,
        _block_table(input_shapes, input_data_types)[1] AS requests,
        query[1] * CASE
            WHEN len(query) = 4 THEN least(query[2], query[3])
            WHEN len(query) = 3 AND query[3] > 576 THEN query[2]  -- the last axis holds all heads
            ELSE 1
        END AS tokens,
        CASE WHEN tokens % requests = 0 AND tokens <= 8 * requests THEN tokens // requests END AS width
    FROM (
        SELECT capture, op_type, input_shapes, any_value(input_data_types) AS input_data_types, count(*) AS calls
        FROM _kernels
        SEMI JOIN (SELECT op_type FROM _signatures WHERE _is_serving_attention(op_type)) USING (op_type)
        WHERE input_shapes IS NOT NULL
        GROUP BY ALL
    )
),

usual_widths AS (
    SELECT capture, arg_max(width, (calls, -width)) AS usual_width
    FROM (SELECT capture, width, sum(calls) AS calls FROM attentions WHERE width > 0 GROUP BY ALL)
    GROUP BY capture
)

SELECT
    capture, op_type, input_shapes, tokens,
    requests * coalesce(usual_width, 1) AS unpadded,
    CASE
        WHEN requests IS NOT NULL THEN tokens > unpadded
            AND NOT (tokens <= unpadded + 7 AND (tokens % 8 = 0 OR tokens IN (2, 4)))
        WHEN regexp_matches(op_type, 'Incre|Paged') THEN false
        -- A GPU's op shows no requests, but few servers decode this many at once.
        WHEN regexp_matches(op_type, '(paged|unified)_att') THEN CASE WHEN tokens > 1024 THEN true END
        ELSE tokens > query[1] OR len(query) = 2 OR len(query) = 3 AND query[3] <= 576 AND tokens > 1
    END AS prefills
FROM attentions
LEFT JOIN usual_widths USING (capture)
