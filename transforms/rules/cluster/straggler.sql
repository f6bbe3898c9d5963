-- title: One rank holds up the others
-- scope: run
-- needs: stragglers
-- ranks: 2
-- advice: Look at this rank before the others.
SELECT
    run, stragglers.rank,
    delay_ns AS cost_ns,
    format('Rank {} {}.{}', stragglers.rank, CASE cause
        WHEN 'compute' THEN format('computes {} a step longer than the median of its stage',
            as_ms(delay_ns / steps))
        WHEN 'host' THEN format('leaves its device idle {} a step longer than the median of its stage',
            as_ms(delay_ns / steps))
        WHEN 'not_profiled' THEN format('was not profiled, but the others wait {} a step for it',
            as_ms(delay_ns / steps))
        ELSE format('reaches collectives {} a step late', as_ms(delay_ns / steps))
    END, CASE
        WHEN wait_caused_ns * 2 < delay_ns THEN ' A still slower rank hides this for now.'
        ELSE format(' The other ranks waited {} for it in all.', as_ms(wait_caused_ns))
    END) AS evidence,
    CASE cause
        WHEN 'compute' THEN
            'Compare its op_statistics with a peer''s. The same kernels running slower point at the '
            'card (temperature, power cap, frequency): move the job off it. More or larger kernels '
            'point at uneven data or expert routing.'
        WHEN 'host' THEN
            'Its host does not feed it in time. idle_time names the cause; also check CPU binding, '
            'other processes on the host, and its storage.'
        WHEN 'not_profiled' THEN
            'Profile that rank, or all ranks, to see why. On a ring it may only be passing on the '
            'delay of the rank before it.'
        ELSE
            'Its steps are no longer than its peers'', so the delay arises before or between them: '
            'look at checkpointing, logging and the start of the profiler on this rank.'
    END AS advice
FROM stragglers
JOIN runs USING (run)
WHERE is_culprit(cause)

UNION ALL BY NAME

-- Only the pieces of an op can point at a member that left no capture.
SELECT
    run,
    'some ranks of its groups may be missing, and ' || if(
        run IN (SELECT run FROM captures WHERE level = 0),
        'only level 1 shows waits for those', 'its captures do not show whom they wait for'
    ) AS skipped
FROM communication_groups
ANTI JOIN (FROM stragglers WHERE cause IS NOT NULL) USING (run)
ANTI JOIN (FROM communication_ops WHERE waited_for_ns IS NOT NULL) USING (run)
WHERE complete IS NOT true
GROUP BY run

UNION ALL BY NAME

SELECT run, format('rank {} has no complete step to compare', min(rank)) AS skipped
FROM (
    SELECT run, rank FROM step_breakdown GROUP BY ALL HAVING NOT bool_or(complete)
)
ANTI JOIN (FROM stragglers WHERE is_culprit(cause)) USING (run)
GROUP BY run
