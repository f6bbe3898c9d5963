-- range_time: one row per name of a range. Work belongs to it if any thread launched that meanwhile,
-- since the backward pass has a thread of its own. It is read from running sums at both ends.
WITH launches AS (
    SELECT
        capture,
        coalesce(own.time_ns, launch_ns) AS time_ns,
        count_if(kind = 'compute') AS new_kernels,
        sum(if(kind = 'compute', duration_ns, 0)) AS new_computing_ns,
        sum(if(kind = 'communication', duration_ns, 0)) AS new_communication_ns
    FROM kernel_details
    SEMI JOIN _named_ranges USING (capture)
    LEFT JOIN (SELECT capture, connection_id, time_ns FROM _attributions) AS own
        USING (capture, connection_id)
    WHERE launch_ns IS NOT NULL
    GROUP BY ALL
),

so_far AS (
    SELECT capture, time_ns, sum(COLUMNS('^new_(.*)')) OVER (PARTITION BY capture ORDER BY time_ns) AS "\1"
    FROM launches
),

-- A range inside another of its name would count its work twice.
outermost AS (
    FROM _named_ranges
    WINDOW earlier AS (
        PARTITION BY capture, name, source ORDER BY start_ns, end_ns DESC ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW
    )
    QUALIFY coalesce(end_ns > max(end_ns) OVER earlier, true)
),

edges AS (
    SELECT *, unnest([start_ns - 1, end_ns]) AS edge_ns, unnest([-1, 1]) AS sign FROM outermost
)

SELECT
    edges.capture, name, source,
    count(*) // 2 AS calls,
    sum(end_ns - start_ns) // 2 AS host_ns,
    sum(sign * coalesce(COLUMNS('^(kernels|computing_ns|communication_ns)$'), 0)) AS "\1"
FROM edges
ASOF LEFT JOIN so_far ON edges.capture = so_far.capture AND edge_ns >= time_ns
GROUP BY edges.capture, name, source
