-- title: The host waits for the device after most launches
-- needs: host_calls
-- replay: shortens idle
-- vendors: ascend
-- advice: Unset ASCEND_LAUNCH_BLOCKING. Take .item(), .cpu(), prints of tensors and explicit
--   synchronize() calls out of the step, or gather them at its end.
-- The device idles after a wait, until the next launch. Removing the wait puts the host ahead by
-- the wait's length, so the saving is at most that length.
WITH calls AS NOT MATERIALIZED (
    SELECT capture, start_ns, end_ns, duration_ns, name = 'launch' AS launches
    FROM host_calls
    WHERE name = 'launch' OR starts_with(name, 'aclrtSynchronizeStream')
),

suspects AS (
    SELECT capture, count(*) FILTER (launches) AS all_launches
    FROM calls
    GROUP BY ALL
    HAVING (count(*) - all_launches) * 2 > all_launches
),

waits AS (
    SELECT
        capture, all_launches, start_ns, duration_ns,
        if(lead(launches) OVER in_order, lead(calls.end_ns) OVER in_order, calls.end_ns) AS end_ns
    FROM calls
    JOIN suspects USING (capture)
    WINDOW in_order AS (PARTITION BY capture ORDER BY start_ns, launches DESC)
    QUALIFY NOT launches AND lag(launches) OVER in_order
)

SELECT
    capture,
    CASE WHEN idle_ns IS NOT NULL THEN least(idle_ns, sum(duration_ns)) END AS cost_ns,
    list([start_ns + duration_ns, least(end_ns, start_ns + 2 * duration_ns)]) AS spans,
    format(
        '{} of {} launches are followed by a stream synchronization; these took {}.',
        count(*), all_launches, as_ms(sum(duration_ns))
    ) AS evidence
FROM waits
LEFT JOIN idle_during('waits') USING (capture)
GROUP BY capture, all_launches, idle_ns
HAVING count(*) * 2 > all_launches
