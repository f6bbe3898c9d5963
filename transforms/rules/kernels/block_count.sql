-- title: Some kernels leave cores without a block
-- needs: kernel_details.block_dim, hardware.cube_cores
-- vendors: ascend
-- advice: Cores idle in the last round of blocks. For the longest of these, try a batch or hidden
--   size that splits evenly over the cores, or tune the kernel's tiling.
WITH splits AS (
    SELECT
        capture,
        coalesce(op_type, name) AS label,
        _cores_used(task_type, aic_total_cycles, aiv_total_cycles) = 'vector' AS on_vector_cores,
        block_dim,
        sum(duration_ns) AS total_ns
    FROM kernel_details
    WHERE on_vector_cores IS NOT NULL AND op_class != 'fused_communication'
    GROUP BY ALL
),

uneven AS (
    SELECT splits.*, if(on_vector_cores, vector_cores, cube_cores) AS cores
    FROM splits
    JOIN hardware USING (capture)
    WHERE block_dim % nullif(cores, 0) != 0
)

SELECT
    capture,
    top_items(
        format('{} took {} with {} blocks on {} cores', label, as_ms(total_ns), block_dim, cores),
        total_ns
    ) || '.' AS evidence
FROM uneven
GROUP BY capture
