-- tasks: one row per device task, named, typed and on the epoch clock.
-- Rows that share stream, task and batch are one group. Where the source has no batch, the
-- launch's connection id tells apart the laps of a task id instead.
WITH raw AS (
    SELECT
        *,
        CASE
            WHEN is_memory_copy THEN 'memory_copy'
            WHEN coalesce(device_type, 'UNKNOWN') = 'UNKNOWN' THEN 'unknown'
        END AS loner_kind,
        coalesce(batch_id, connection_id, -1) AS lap
    FROM _tasks
),

shared_ids AS (
    SELECT
        capture,
        stream_id,
        task_id,
        lap,
        CASE
            WHEN max(context_id) > 0 THEN 'ffts'
            WHEN max(context_id) = 0 THEN 'mix'
            ELSE 'static_graph'
        END AS shared_kind
    FROM raw
    WHERE loner_kind IS NULL
    GROUP BY capture, stream_id, task_id, lap
    HAVING count(*) > 1
),

graph_labels AS (
    SELECT capture, task_key, name AS graph_name, task_type AS graph_type
    FROM _kernels
    SEMI JOIN (SELECT capture, max(seq) AS seq FROM _kernels GROUP BY capture, task_key)
        USING (capture, seq)
),

runtime_labels AS (
    SELECT
        capture,
        task_key,
        arg_max_null(kernel_name, (coalesce(host_counter, 0), seq)) AS runtime_name
    FROM _launches
    GROUP BY ALL
),

-- The names of numeric device types, by code from 0.
platforms AS (
    SELECT
        capture,
        coalesce(clock_offset_ns, 0) AS clock_offset_ns,
        listed_from_ns,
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
),

placed AS (
    SELECT
        raw.* REPLACE (
            start_ns + clock_offset_ns AS start_ns,
            coalesce(kernel_name, runtime_name, graph_name) AS kernel_name
        ),
        raw.start_ns + clock_offset_ns + duration_ns + coalesce(end_correction_ns, 0) AS end_ns,
        coalesce(loner_kind, shared_kind, 'regular') AS group_kind,
        listed_from_ns,
        CASE
            WHEN graph_type IS NOT NULL THEN graph_type
            WHEN host_type = 'FFTS_PLUS' THEN device_type
            WHEN host_type != 'UNKNOWN' THEN host_type
            WHEN NOT regexp_full_match(device_type, '\d+') THEN device_type
            WHEN device_type IS NOT NULL
                THEN coalesce(type_names[try_cast(device_type AS SMALLINT) + 1], 'Other')
        END AS kernel_type
    FROM raw
    JOIN platforms USING (capture)
    LEFT JOIN shared_ids USING (capture, stream_id, task_id, lap)
    LEFT JOIN graph_labels USING (capture, task_key)
    LEFT JOIN runtime_labels USING (capture, task_key)
)

SELECT
    * REPLACE (
        nullif(kernel_type, 'N/A') AS kernel_type,
        nullif(host_type, 'N/A') AS host_type,
        nullif(device_type, 'N/A') AS device_type
    ),
    coalesce(
        group_kind NOT IN ('unknown', 'ffts')
        AND (group_kind != 'mix' OR context_id = 0)
        AND greatest(start_ns, end_ns) >= coalesce(listed_from_ns, start_ns),
        false
    ) AS listed
FROM placed
