-- One row per warning about how a capture's communication ops match those of its peers.
CREATE VIEW _matching_doubts AS
SELECT
    capture,
    format('has {} that did not run at the same time as the op of any peer, and that count for no '
        'wait. If its captures are from different launches, ingest each with its own --job',
        as_count(count(*), 'communication op')) AS message
FROM _matches
JOIN captures USING (run, rank)
WHERE is_refused
GROUP BY capture

UNION ALL

SELECT
    capture,
    format('was profiled over other iterations than its peers: its step {} is their step {}. Its '
        'communication ops are matched by their ends', min(own.step), arg_min(common.step, own.step))
FROM collective_waits AS own
JOIN collectives AS common USING (run, collective_id)
WHERE members_seen > 1 AND least(own.step, common.step) >= 0
GROUP BY capture
HAVING bool_and(own.step != common.step)
