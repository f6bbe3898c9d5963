-- One row per device task: its type, and how it relates to the other rows with its ids.
-- Rows that share stream, task and batch are one group. Task ids wrap around, so where the source
-- has no batch, the launch's connection id keeps their uses apart.
CREATE VIEW _classified_tasks AS
WITH raw AS NOT MATERIALIZED (
    SELECT
        *,
        CASE
            WHEN is_memory_copy THEN 'memory_copy'
            WHEN coalesce(device_type, 'UNKNOWN') = 'UNKNOWN' THEN 'unknown'
        END AS ungrouped_kind,
        coalesce(batch_id, connection_id, -1) AS id_use
    FROM _tasks
),

groups AS (
    SELECT
        capture, stream_id, task_id, id_use,
        CASE
            WHEN max(context_id) > 0 THEN 'ffts'
            WHEN max(context_id) = 0 THEN 'mix'
            ELSE 'static_graph'
        END AS grouped_kind
    FROM raw
    WHERE ungrouped_kind IS NULL
    GROUP BY capture, stream_id, task_id, id_use
    HAVING count(*) > 1
),

-- Each chip's names for the numeric device types, by code from 0.
platforms AS (
    SELECT
        capture,
        string_split(CASE
            WHEN platform IN ('5', '7', '8', '11') THEN
                'AI_CORE AI_CPU AIV_SQE PLACE_HOLDER_SQE EVENT_RECORD_SQE EVENT_WAIT_SQE '
                'NOTIFY_RECORD_SQE NOTIFY_WAIT_SQE WRITE_VALUE_SQE VQ6_SQE TOF_SQE SDMA_SQE '
                'VPC_SQE JPEGE_SQE JPEGD_SQE DSA_SQE ROCCE_SQE PCIE_DMA_SQE HOST_CPU_SQE '
                'CDQM_SQE C_CORE_SQE'
            WHEN platform IN ('15', '16') THEN
                'AI_CORE AIV_SQE FUSION PLACE_HOLDER_SQE AICPU_H AICPU_D NOTIFY_RECORD_SQE '
                'NOTIFY_WAIT_SQE WRITE_VALUE_SQE UBDMA ASYNCDMA SDMA_SQE VPC_SQE JPEGE_SQE '
                'JPEGD_SQE CMO_SQE CCU_SQE Other Other Other CONDITION_SQE END_SQE'
            WHEN platform IN ('2', '3', '4', '9') THEN
                'AI_CORE AI_CPU AIV_SQE PLACE_HOLDER_SQE EVENT_RECORD_SQE EVENT_WAIT_SQE '
                'NOTIFY_RECORD_SQE NOTIFY_WAIT_SQE WRITE_VALUE_SQE SDMA_SQE MAX_SQE'
        END, ' ') AS type_names
    FROM _captures
)

SELECT
    raw.* REPLACE (nullif(host_type, 'N/A') AS host_type, nullif(device_type, 'N/A') AS device_type),
    coalesce(ungrouped_kind, grouped_kind, 'regular') AS group_kind,
    group_kind NOT IN ('unknown', 'ffts') AND (group_kind != 'mix' OR context_id = 0) AS is_listable,
    CASE
        WHEN raw.host_type = 'FFTS_PLUS' THEN nullif(raw.device_type, 'N/A')
        WHEN raw.host_type != 'UNKNOWN' THEN nullif(raw.host_type, 'N/A')
        WHEN NOT regexp_full_match(raw.device_type, '\d+') THEN nullif(raw.device_type, 'N/A')
        WHEN raw.device_type IS NOT NULL
            THEN coalesce(type_names[try_cast(raw.device_type AS SMALLINT) + 1], 'Other')
    END AS runtime_type
FROM raw
JOIN platforms USING (capture)
LEFT JOIN groups USING (capture, stream_id, task_id, id_use)
