-- title: SyncBatchNorm synchronizes the ranks at every layer
-- needs: framework_calls
-- replay: shortens idle
-- advice: Use plain BatchNorm if one rank's batch is large enough, or GroupNorm, which needs no
--   other rank. Otherwise give SyncBatchNorm a process_group within one host.
WITH layers AS (
    SELECT capture, name, start_ns, end_ns
    FROM framework_calls
    WHERE name IN ('SyncBatchNorm', 'SyncBatchNormBackward')
)

SELECT
    capture,
    count(*) FILTER (name = 'SyncBatchNorm') AS forward_calls,
    idle_ns AS cost_ns,
    list([start_ns, end_ns]) AS spans,
    format('SyncBatchNorm ran {} times.', forward_calls) || as_idle_clause(idle_ns) AS evidence
FROM layers
LEFT JOIN idle_during('layers') USING (capture)
GROUP BY capture, idle_ns
HAVING forward_calls >= 20
