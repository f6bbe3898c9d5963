-- verdicts: one row per run. An all-clear is a claim, so whatever could hide a fault withholds it.
WITH trusted_steps AS (
    SELECT run, count(*) AS trusted_steps FROM replays WHERE trusted GROUP BY run
),

path AS (
    SELECT
        run,
        sum(duration_ns) // trusted_steps AS replayed_ns,
        sum(if(kind = 'communication', duration_ns, 0)) // trusted_steps AS communication_ns,
        sum(if(kind = 'idle', duration_ns, 0)) // trusted_steps AS idle_ns
    FROM critical_path
    SEMI JOIN (FROM replays WHERE trusted) USING (run, step)
    SEMI JOIN _savings USING (run)
    JOIN trusted_steps USING (run)
    GROUP BY run, trusted_steps
),

explained AS (
    SELECT run, sum(explained_ns) AS explained_ns FROM _priced_findings GROUP BY run
)

SELECT
    run, replayed_ns, communication_ns, idle_ns,
    coalesce(trusted_steps, 0) AS trusted_steps,
    replayed_ns - communication_ns - idle_ns AS computing_ns,
    CASE WHEN replayed_ns IS NOT NULL
        THEN greatest(0, communication_ns + idle_ns - coalesce(explained_ns, 0))
    END AS unexplained_ns,
    coalesce(sentences, []) AS blind_spots,
    coalesce(
        10 * unexplained_ns < replayed_ns AND sentences IS NULL
            AND run NOT IN (SELECT run FROM findings WHERE priority != 'low' OR rule = 'slow_rank'),
        false
    ) AS all_clear
FROM (SELECT run FROM runs)
LEFT JOIN trusted_steps USING (run)
LEFT JOIN path USING (run)
LEFT JOIN explained USING (run)
LEFT JOIN (SELECT run, list(sentence ORDER BY place) AS sentences FROM _blind_spots GROUP BY run)
    USING (run)
