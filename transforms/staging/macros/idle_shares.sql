-- For each capture in `apis`: the length of its steps, and the share of that which the device
-- idled. It prices calls of which only the total time is known.
CREATE MACRO idle_shares(apis) AS TABLE
SELECT
    capture,
    sum(step_ns) AS steps_ns,
    greatest(0, 1 - sum(computing_ns + exposed_communication_ns) / nullif(steps_ns, 0)) AS idle_share
FROM (SELECT DISTINCT capture FROM query_table(apis))
JOIN step_breakdown USING (capture)
GROUP BY capture
