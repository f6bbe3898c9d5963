-- One row per signature of an attention, with its FLOPs: two products of each query with its keys.
-- Shapes show neither the layout nor the mask, and in serving only the longest that a sequence can be.
CREATE VIEW _attention_flops AS
WITH parsed AS (
    SELECT
        *,
        regexp_matches(op_type, 'Grad$|backward') AS is_backward,
        if(contains(op_type, 'backward'), inputs[2:], inputs) AS qkv,
        qkv[1] AS q, qkv[2] AS k,
        -- Training keeps softmax statistics of shape (batch, heads, query length, 8).
        [shape[3] FOR shape IN outputs || inputs[4:] IF len(shape) = 4 AND shape[4] = 8][1]
            AS stated_length,
        _block_table(input_shapes, input_data_types) AS block_table,
        coalesce(list_position(q, stated_length), CASE
            WHEN len(q) = 4 THEN if(k[2] >= k[3], 2, 3)
            WHEN len(q) = 3 AND q[3] > 576 THEN if(starts_with(op_type, 'FlashAttentionScore'), 1, 2)
            ELSE 1
        END) AS length_axis,
        -- Packed sequences are taken to be equally long. An input lists their ends, on a GPU after a 0.
        CASE WHEN len(q) = 3 AND q[3] <= 576 AND stated_length IS NULL THEN [
            pair[1][1] - (pair[2] = 'int')::INTEGER FOR pair IN list_zip(inputs, input_types)
            IF len(pair[1]) = 1 AND pair[2] IN ('INT64', 'int')
        ][-1] END AS sequences,
        coalesce(block_table[2] * k[2], k[length_axis] / greatest(1, sequences)) AS key_length,
        block_table IS NULL AND k[length_axis] = q[length_axis] AND (
            NOT regexp_matches(op_type, '^(FlashAttentionScore|PromptFlash)') OR regexp_matches(input_data_types, 'BOOL|UINT8')
        ) AS is_causal
    FROM _signatures
    WHERE family = 'attention'
)

SELECT
    signature,
    2 * key_length * elements(q)
    * (1 + coalesce(elements(qkv[3]) / nullif(elements(k), 0), 1))
    * if(is_causal, 0.5, 1) * if(is_backward, 2.5, 1) AS flops
FROM parsed
WHERE len(q) >= 2 AND NOT (contains(op_type, 'varlen') AND sequences IS NULL)
