-- One row per compute kernel within a step, with the FLOPs that count for MFU.
-- Those of a serving attention are only an upper bound, and do not.
CREATE VIEW _kernel_flops AS
SELECT
    capture, step, start_ns, duration_ns,
    input_shapes IS NOT NULL AND output_shapes IS NOT NULL AS has_shapes,
    CASE WHEN op_class = 'matmul' THEN flops END AS matmul_flops,
    CASE WHEN op_class = 'attention' AND NOT _is_serving_attention(op_type) THEN flops END AS attention_flops,
    CASE WHEN op_class NOT IN ('matmul', 'attention') THEN flops END AS other_flops,
    if(starts_with(input_data_types, 'INT8'), 2, 1) AS peak_factor
FROM kernel_details
WHERE kind = 'compute' AND step IS NOT NULL AND duration_ns IS NOT NULL
