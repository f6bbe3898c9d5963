-- The compute kernels, each with the time by which it exceeds a good kernel on the same shapes.
-- The roofline is the longer of its FLOPs at the peak and its bytes at the memory's bandwidth. A good
-- kernel reaches 70% of that, a convolution half of the peak and an attention 30%, and takes 5 us to start.
-- FP32 has a part of the FP16 peak. `span` is the excess, as the replay takes it.
CREATE MACRO _rated_kernels() AS TABLE
SELECT
    kernel.*,
    peak_tflops * 1000 * CASE
        WHEN flops IS NULL THEN NULL  -- which spares most kernels the patterns
        WHEN regexp_matches(input_data_types, '^(INT8|signed char|c10::Float8)') THEN 2
        WHEN regexp_matches(input_data_types, '^(INT32;|\w*List;)?(FLOAT|float)(;|$)') THEN CASE
            WHEN peak_tflops < 150 THEN 1 / 8
            WHEN regexp_matches(name, 'sgemm|scudnn|simt|ffma') THEN 1 / 16  -- without tensor cores
            ELSE 1 / 4
        END
        ELSE 1
    END AS peak_flops_per_ns,
    CASE WHEN NOT (op_class IN ('matmul', 'attention') AND flops IS NULL) THEN 5000 + greatest(
        flops / peak_flops_per_ns / CASE op_class WHEN 'matmul' THEN 0.7 WHEN 'attention' THEN 0.3 ELSE 0.5 END,
        nullif(tensor_bytes, 0) / memory_gb_per_s / 0.7
    ) END AS attainable_ns,
    CASE WHEN attainable_ns IS NOT NULL THEN greatest(0, duration_ns - attainable_ns)::BIGINT END AS excess_ns,
    CASE WHEN excess_ns > 0 THEN [end_ns - excess_ns, end_ns] END AS span
FROM kernel_details AS kernel
LEFT JOIN (SELECT capture, peak_tflops, memory_gb_per_s FROM hardware) USING (capture)
WHERE kind = 'compute' AND op_class != 'fused_communication'
