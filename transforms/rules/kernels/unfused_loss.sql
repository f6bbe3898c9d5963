-- title: The loss passes over the logits many times, in FP32
-- needs: kernel_details.input_shapes
-- replay: shortens computing
-- advice: Use a fused cross-entropy, which reads the logits in their own precision and writes only
--   their gradient. It also saves the memory of the FP32 copies.
-- Logits are known by a last axis as long as a vocabulary. A fused loss makes three passes over them at
-- two bytes each, where the unfused one has one exponential or softmax.
WITH candidates AS (
    SELECT *, parse_shapes(split_part(input_shapes, ';', 1))[1] AS logits
    FROM (SELECT DISTINCT input_shapes FROM kernel_details WHERE regexp_matches(input_shapes, ',\d{5,}(;|$)'))
    WHERE logits[-1] >= 30_000 AND elements(logits) >= 256 * logits[-1]
),

passes AS (
    SELECT
        *,
        logits[-1] AS vocabulary,
        regexp_matches(op_type, '(?i)^(aten::)?exp_?$|softmax') AND NOT regexp_matches(op_type, '(?i)grad|backward')
            AS begins_loss,
        sum(if(begins_loss, 6 * elements(logits), 0)) OVER own / memory_gb_per_s / 0.7 AS fused_ns,
        (duration_ns * greatest(0, 1 - fused_ns / sum(duration_ns) OVER own))::BIGINT AS gain_ns
    FROM kernel_details
    JOIN candidates USING (input_shapes)
    ANTI JOIN (FROM steps WHERE phase IS NOT NULL) USING (capture)  -- a server's sampler is no loss
    LEFT JOIN hardware USING (capture)
    WHERE kind = 'compute' AND op_class = 'other'
        AND regexp_matches(concat(input_data_types, ';', output_data_types), '(^|;)(FLOAT|float)(;|$)')
    WINDOW own AS (PARTITION BY capture, logits[-1])
)

SELECT
    capture,
    CASE WHEN max(fused_ns) IS NOT NULL THEN sum(gain_ns) END AS cost_ns,
    list([end_ns - gain_ns, end_ns]) AS spans,
    format(
        '{} ({}) over {:.0f} x {} logits{} take {} a step, or {} of it.',
        as_count(count(*) // greatest(1, count(DISTINCT step)), 'kernel'),
        string_agg(DISTINCT op_type, ', ' ORDER BY op_type),
        max(elements(logits)) / vocabulary, vocabulary,
        as_longest_place(module, source_line, duration_ns),
        as_ms(sum(duration_ns) / greatest(1, count(DISTINCT step))),
        as_percent(sum(duration_ns) / greatest(1, count(DISTINCT step)) / any_value(step_ns))
    ) AS evidence
FROM passes
JOIN (SELECT capture, step_ns FROM _extents) USING (capture)
GROUP BY capture, vocabulary
HAVING bool_or(begins_loss) AND count(DISTINCT op_type) >= 3
