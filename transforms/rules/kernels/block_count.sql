-- title: Some kernels leave cores without a block
-- needs: kernel_details.block_dim, hardware.cube_cores
-- replay: shortens computing
-- vendors: ascend
-- advice: Cores idle in the last round of blocks. For the longest of these, try a batch or hidden
--   size that splits evenly over the cores, or tune the kernel's tiling.
-- Filling the idle cores gives back their share of the time, but never beats a good kernel.
WITH uneven AS (
    SELECT
        kernel.*,
        _cores_used(task_type, aic_total_cycles, aiv_total_cycles) AS used,
        if(used = 'vector', vector_cores, cube_cores) AS cores,
        CASE WHEN excess_ns IS NOT NULL
            THEN least(excess_ns, duration_ns * (1 - block_dim / (ceil(block_dim / cores) * cores)))::BIGINT
        END AS gain_ns
    FROM _rated_kernels() AS kernel
    JOIN hardware USING (capture)
    WHERE used IS NOT NULL AND block_dim % nullif(cores, 0) != 0
),

splits AS (
    SELECT
        capture, block_dim, cores,
        coalesce(op_type, name) AS label,
        sum(gain_ns) AS lost_ns,
        list([end_ns - gain_ns, end_ns]) FILTER (gain_ns > 0) AS own_spans,
        as_longest_place(module, source_line, duration_ns) AS place,
        sum(duration_ns) AS total_ns
    FROM uneven
    GROUP BY ALL
)

SELECT
    capture,
    sum(lost_ns) AS cost_ns,
    flatten(list(own_spans)) AS spans,
    top_items(
        format('{}{} took {} with {} blocks on {} cores', label, place, as_ms(total_ns), block_dim, cores),
        coalesce(lost_ns, total_ns)
    ) || '.' AS evidence
FROM splits
WHERE lost_ns IS DISTINCT FROM 0
GROUP BY capture
