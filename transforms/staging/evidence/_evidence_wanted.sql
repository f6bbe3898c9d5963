-- One row per finding and capture that it concerns, with the kind of rows that show it.
-- A finding about ranks without a capture, or about none, concerns all the captures of its run.
CREATE TABLE _evidence_wanted AS
WITH kinds AS (
    SELECT
        run, rule, finding.ranks,
        if(rule = 'straggler', fix, rule) AS subject,
        CASE
            WHEN rule = 'straggler' AND fix != 'absent ranks' AND cause = 'compute' THEN 'slower kernels'
            WHEN rule = 'straggler' AND fix != 'absent ranks' AND cause = 'host' THEN 'gaps'
            WHEN rule IN ('straggler', 'pipeline_bubble') THEN 'waits'
            WHEN rule IN ('kernel_comparison', 'uneven_work', 'expert_imbalance') THEN 'slower kernels'
            WHEN rule IN ('stage_imbalance', 'dynamic_shape') THEN 'kernels'
            WHEN rule IN ('host_bound', 'environment') THEN 'gaps'
            WHEN rule IN ('exposed_communication', 'small_packets', 'bandwidth_contention') THEN 'transfers'
            WHEN rule = 'data_pipeline' THEN 'fetches'
            WHEN rule IN ('memory_leak', 'memory_imbalance', 'memory_pressure') THEN 'blocks'
        END AS shows
    FROM _priced_findings AS finding
    LEFT JOIN (SELECT run, fix, cause FROM _straggler_groups) USING (run, fix)
),

concerned AS (
    SELECT DISTINCT run, rule, subject, shows, unnest(if(len(ranks) > 0, ranks, [NULL])) AS concerned_rank
    FROM kinds
)

SELECT DISTINCT run, rule, subject, shows, capture, rank
FROM concerned
JOIN captures USING (run)
WHERE concerned_rank = rank AND shows IS DISTINCT FROM 'waits'

UNION ALL

SELECT run, rule, subject, shows, capture, rank
FROM (SELECT DISTINCT run, rule, subject, shows FROM concerned WHERE concerned_rank IS NULL OR shows = 'waits')
JOIN captures USING (run)
