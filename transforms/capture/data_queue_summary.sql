-- data_queue_summary: one row per capture with data-pipeline files.
-- With data sinking, an empty host queue matters only if the device found its own queue empty.
WITH queue AS (
    SELECT
        capture,
        count(depth) AS queue_batches,
        count(*) FILTER (depth = 0) AS queue_empty,
        count(*) FILTER (depth = capacity) AS queue_full,
        sum(get_ns) / nullif(count(total_ns), 0) AS get_avg_ns,
        sum(push_ns) / nullif(count(total_ns), 0) AS push_avg_ns,
        avg(total_ns) AS total_avg_ns
    FROM data_queue_batches
    GROUP BY ALL
),

fetches AS (
    SELECT
        capture,
        count(*) AS get_next_batches,
        count(*) FILTER (queue_size = 0) AS get_next_empty,
        avg(wait_ns) AS get_next_avg_ns
    FROM get_next_waits
    GROUP BY ALL
),

-- In decimals: 0.7 * 90 is a hair under 63 as a double, which would move the boundary.
judged AS (
    SELECT
        *,
        queue_batches IS NOT NULL AND get_next_batches IS NOT NULL AS sinks,
        coalesce(get_next_empty > 0, true) AS device_may_wait,
        queue_empty > getvariable('queue_warning_share')::DECIMAL(9, 6) * queue_batches
            AS queue_runs_dry,
        queue_empty < getvariable('queue_channel_share')::DECIMAL(9, 6) * queue_batches
            AS queue_has_batches
    FROM queue
    FULL JOIN fetches USING (capture)
)

SELECT
    *,
    CASE
        WHEN device_may_wait AND queue_runs_dry THEN 'warning'
        WHEN queue_batches IS NOT NULL THEN 'normal'
    END AS data_process,
    CASE
        WHEN sinks AND device_may_wait AND NOT queue_runs_dry AND queue_has_batches THEN 'warning'
        WHEN sinks THEN 'normal'
    END AS tdt,
    tdt AS device_queue_op,
    CASE WHEN sinks THEN 'normal' END AS get_next,
    CASE WHEN queue_batches IS NOT NULL AND NOT sinks THEN 'normal' END AS fpbp
FROM judged
