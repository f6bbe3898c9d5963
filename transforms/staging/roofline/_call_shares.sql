-- One row per kernel of a GPU op that launched several. The shapes are the op's, so the kernels share
-- its FLOPs and bytes by their time.
CREATE VIEW _call_shares AS
SELECT execution, duration_ns / nullif(sum(duration_ns) OVER same_call, 0) AS share
FROM (SELECT rowid AS execution, * FROM _executions WHERE kind = 'compute' AND start_ns IS NOT NULL)
JOIN (FROM _dispatches SEMI JOIN (FROM _captures WHERE format = 'kineto') USING (capture))
    USING (capture, connection_id)
WHERE dispatch_ns IS NOT NULL
WINDOW same_call AS (PARTITION BY capture, dispatch_ns)
QUALIFY count(*) OVER same_call > 1
