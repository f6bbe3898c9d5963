-- `capture` and `idle_ns`: how long the device idled during the events; no row without kernels.
-- `events` names a table or CTE with capture, start_ns and end_ns.
CREATE MACRO idle_during(events) AS TABLE
WITH _busy AS (
    SELECT capture, start_ns, end_ns
    FROM kernel_details
    SEMI JOIN query_table(events) USING (capture)
),

-- Nothing shows what the device did before or after the profiled work.
_profiled AS (
    SELECT capture, min(start_ns) AS from_ns, max(end_ns) AS to_ns
    FROM (
        SELECT *, true AS is_kernel FROM _busy
        UNION ALL SELECT capture, start_ns, end_ns, false FROM communication_ops
        UNION ALL SELECT capture, start_ns, end_ns, false FROM steps
    )
    GROUP BY capture
    HAVING bool_or(is_kernel)
),

_clipped AS (
    SELECT capture, greatest(start_ns, from_ns) AS start_ns, least(end_ns, to_ns) AS end_ns
    FROM query_table(events) AS event
    JOIN _profiled USING (capture)
    WHERE event.end_ns >= event.start_ns
)

SELECT capture, outside_ns AS idle_ns FROM time_outside('_clipped', '_busy')
