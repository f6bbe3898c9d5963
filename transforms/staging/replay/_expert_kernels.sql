-- One row per kernel whose work depends on the tokens that a rank's experts get: a grouped matmul,
-- or the activation between two of them.
CREATE TABLE _expert_kernels AS
WITH expert_captures AS (
    SELECT DISTINCT capture FROM op_statistics WHERE _is_grouped_matmul(op_type)
)

SELECT capture, step, kernel_id, duration_ns, _is_grouped_matmul(coalesce(op_type, name)) AS is_matmul
FROM kernel_details
SEMI JOIN expert_captures USING (capture)
WHERE kind = 'compute' AND op_class != 'fused_communication' AND end_ns IS NOT NULL
WINDOW own AS (PARTITION BY capture, step, stream_id ORDER BY kernel_id)
QUALIFY bool_or(is_matmul) OVER (own ROWS BETWEEN 2 PRECEDING AND CURRENT ROW)
    AND bool_or(is_matmul) OVER (own ROWS BETWEEN CURRENT ROW AND 2 FOLLOWING)
