-- title: Ranks of one stage spend their step differently
-- scope: run
-- needs: step_breakdown, stragglers
-- ranks: 2
-- advice: Compare these ranks in step_breakdown. More computing points at uneven data, more free
--   time at the host, and more communication at a rank that waits for the others.
-- The ranks that the straggler rule reports are left out, so that none is reported twice.
WITH ranks AS (
    SELECT
        run, stage, rank,
        is_culprit(cause) AS is_reported,
        avg(step_ns) AS mean_step_ns,
        avg(computing_ns) AS computing,
        avg(exposed_communication_ns) AS "exposed communication",
        avg(free_ns) AS "free time"
    FROM step_breakdown
    JOIN stragglers USING (run, rank)
    WHERE complete
    GROUP BY ALL
),

spreads AS (
    SELECT
        run,
        max(part_ns) - min(part_ns) AS spread_ns,
        format(
            'In stage {}, {} ranges from {} a step (rank {}) to {} (rank {})',
            stage, part, as_ms(min(part_ns)), arg_min(rank, (part_ns, rank)),
            as_ms(max(part_ns)), arg_max(rank, (part_ns, -rank))
        ) AS description
    FROM ranks UNPIVOT (part_ns FOR part IN (computing, "exposed communication", "free time"))
    WHERE NOT is_reported
    GROUP BY run, stage, part
    HAVING spread_ns * 20 > avg(mean_step_ns)
)

SELECT run, top_items(description, spread_ns) || '.' AS evidence FROM spreads GROUP BY run

UNION ALL BY NAME

SELECT run, 'no two ranks of one stage have steps' AS skipped
FROM ranks
GROUP BY run
HAVING count(*) = count(DISTINCT stage)
