-- title: Environment variables may slow the job
-- needs: environment
-- replay: shortens idle
-- vendors: ascend
-- frameworks: pytorch
-- Only blocking launches have a cost that the capture shows: the gaps between the kernels.
WITH judged AS (
    SELECT
        capture, name,
        nullif(trim(value), '') AS setting,
        coalesce(try_cast(setting AS BIGINT), 0) AS number,
        CASE
            WHEN name = 'ASCEND_LAUNCH_BLOCKING' AND number = 1
                THEN 'Unset ASCEND_LAUNCH_BLOCKING, which makes the host wait for every kernel.'
            WHEN name = 'ASCEND_GLOBAL_LOG_LEVEL' AND setting != '3'
                THEN 'Set ASCEND_GLOBAL_LOG_LEVEL=3 to log errors only.'
            WHEN name IN ('HCCL_RDMA_TC', 'HCCL_RDMA_SL') AND setting IS NOT NULL
                THEN 'Unset ' || name || ' unless the switches are set up for that value.'
            WHEN name = 'HCCL_ALGO' AND setting IS NOT NULL
                THEN 'Unset HCCL_ALGO unless you measured it to beat the automatic choice.'
            WHEN name = 'ACLNN_CACHE_LIMIT' AND number < 10_000
                THEN 'Set ACLNN_CACHE_LIMIT=100000 if shapes vary much.'
            WHEN name = 'HOST_CACHE_CAPACITY' AND number = 0
                THEN 'Set HOST_CACHE_CAPACITY=20 to cache the host''s work on dynamic shapes.'
            WHEN name = 'PYTORCH_NPU_ALLOC_CONF'
                AND NOT contains(coalesce(setting, ''), 'expandable_segments:True')
                THEN 'Add expandable_segments:True to PYTORCH_NPU_ALLOC_CONF against fragmentation.'
        END AS remedy
    FROM environment
)

SELECT
    capture,
    max(free_ns) FILTER (name = 'ASCEND_LAUNCH_BLOCKING') AS cost_ns,
    string_agg(name || coalesce('=' || setting, ' is unset'), '; ' ORDER BY name) || '.' AS evidence,
    string_agg(remedy, ' ' ORDER BY name) AS advice
FROM judged
LEFT JOIN (SELECT capture, sum(free_ns) AS free_ns FROM step_breakdown GROUP BY ALL) USING (capture)
WHERE remedy IS NOT NULL
GROUP BY capture
