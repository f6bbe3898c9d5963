-- One row per instant on a host thread whose place in the code is wanted: where device work was
-- dispatched, or where a block was allocated. A block's thread is that of the last op to begin.
CREATE VIEW _host_points AS
WITH python_launches AS (
    SELECT capture, connection_id, min(start_ns) AS time_ns, arg_min(thread_id, start_ns) AS thread_id
    FROM host_calls
    SEMI JOIN (SELECT DISTINCT capture, thread_id FROM framework_calls WHERE kind = 'trace')
        USING (capture, thread_id)
    SEMI JOIN _tasks USING (capture, connection_id)
    GROUP BY ALL
),

-- A launch on another thread, such as that of a task queue, is placed by the op that it is linked to.
dispatches AS (
    SELECT capture, connection_id, dispatch_ns AS time_ns, thread_id
    FROM _dispatches
    ANTI JOIN python_launches USING (capture, connection_id)
),

allocations AS (
    SELECT DISTINCT block.capture, -1 AS connection_id, allocation_ns AS time_ns, thread_id
    FROM _blocks_at_peak AS block
    ASOF JOIN (
        SELECT capture, start_ns, thread_id
        FROM framework_calls
        JOIN (
            SELECT capture, min(allocation_ns) - 1_000_000_000 AS from_ns, max(allocation_ns) AS until_ns
            FROM _blocks_at_peak
            GROUP BY capture
        ) USING (capture)
        WHERE kind = 'op' AND start_ns BETWEEN from_ns AND until_ns
    ) AS op ON block.capture = op.capture AND allocation_ns >= start_ns
)

FROM dispatches UNION ALL FROM python_launches UNION ALL FROM allocations
