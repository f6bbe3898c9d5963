-- title: Some matmuls, convolutions or attentions are far from the roofline
-- needs: kernel_details.flops, hardware.peak_tflops
-- replay: shortens computing
-- advice: Run them in BF16 or FP16, make their sizes multiples of 128, and give them larger batches.
--   For a convolution, also try the channels-last layout.
WITH shapes AS (
    SELECT
        capture, op_type, input_shapes,
        sum(excess_ns) AS lost_ns,
        list(span) FILTER (span IS NOT NULL) AS own_spans,
        as_longest_place(module, source_line, duration_ns) AS place,
        sum(flops) / sum(duration_ns) / 1000 AS tflops,
        sum(duration_ns) AS total_ns
    FROM _rated_kernels() AS kernel
    WHERE flops > 0 AND duration_ns > 0 AND NOT _is_serving_attention(op_type)
        AND (op_class = 'other' OR NOT _has_pipe_counters(kernel))
    GROUP BY ALL
)

SELECT
    capture,
    sum(lost_ns) AS cost_ns,
    flatten(list(own_spans)) AS spans,
    top_items(
        format(
            '{} [{}]{} took {}{}, at {:.1f} TFLOPS',
            op_type, trim(input_shapes, ';'), place, as_ms(total_ns), as_attainable(total_ns, lost_ns), tflops
        ),
        lost_ns
    ) || '.' AS evidence
FROM shapes
WHERE lost_ns > 0 AND _is_far_off(total_ns, lost_ns)
GROUP BY capture
