-- title: One rank holds up the others
-- scope: run
-- needs: stragglers
WITH named AS (
    SELECT
        *,
        'R' || as_numbered('rank', ranks)[2:] || coalesce(
            ' (all of ' || if(len(hosts) = 1, 'host ', 'hosts ') || array_to_string(hosts[:4], ', ')
                || if(len(hosts) > 4, format(' and {} more', len(hosts) - 4), '') || ')',
            ''
        ) AS who,
        if(len(ranks) = 1, 's', '') AS s,
        if(len(ranks) = 1, 'its', 'their') AS its,
        as_ms(excess_ns) || if(pattern = 'steady', ' a step', '') AS excess,
        CASE pattern
            WHEN 'some_steps' THEN format(', but only in {}', as_numbered('step', bad_steps))
            WHEN 'rotating' THEN format(', taking turns, in {} of {} steps', len(bad_steps), run_steps)
            ELSE ''
        END AS occasions,
        as_ms(estimate_ns / run_steps) AS wait
    FROM _straggler_groups
)

SELECT
    run,
    if(pattern = 'rotating', NULL, rank) AS rank,
    if(pattern = 'rotating', NULL, ranks) AS _ranks,
    estimate_ns AS cost_ns,
    fix AS _fix,
    CASE WHEN len(ranks) IS DISTINCT FROM 1 THEN 'Some ranks hold up the others' END AS _title,
    CASE
        WHEN who IS NULL THEN format(
            'Some ops take far longer than larger ones of their type, by {} a step. They are likely '
            'waiting for a rank that was not profiled.', wait
        )
        WHEN fix = 'absent ranks' THEN format('{} {}, but the others wait {} a step for {}.', who, CASE cause
            WHEN 'not_profiled' THEN if(s = 's', 'was', 'were') || ' not profiled'
            WHEN 'failed_to_load' THEN 'failed to load'
            ELSE 'recorded no kernels'
        END, wait, if(s = 's', 'it', 'them'))
        WHEN cause = 'compute' THEN format(
            '{} compute{} {} longer than {} peers{}.', who, s, excess, its, occasions
        )
        WHEN cause = 'host' THEN format(
            '{} leave{} the device idle {} longer than {} peers{}.', who, s, excess, its, occasions
        )
        ELSE format('{} begin{} {} after {} peers{}.', who, s, excess, its, occasions)
    END AS evidence,
    CASE
        WHEN who IS NULL THEN 'Profile all ranks, or these at level 1, which shows whom an op waits for.'
        WHEN cause = 'failed_to_load' THEN 'problems says why the capture failed. Mend it, and ingest again.'
        WHEN fix = 'absent ranks' THEN
            'Profile that rank, or all ranks, to see why. On a ring it may only be passing on the '
            'delay of the rank before it.'
        WHEN cause = 'unexplained' THEN
            'The delay arises before the first recorded step: look at checkpointing, logging and the '
            'start of the profiler there.'
        WHEN cause = 'host' AND pattern != 'steady' THEN
            'idle_gaps names the cause in those steps. Garbage collection, checkpoints and a slow read '
            'of one batch look like this.'
        WHEN cause = 'host' THEN
            'The host does not feed the device in time. idle_time names the cause; also check CPU '
            'binding, other processes on the host, and its storage.'
        WHEN pattern = 'some_steps' THEN
            'Compare the kernels of that step with those of another. Larger shapes point at an unusual '
            'batch; the same kernels running slower point at the card or at another process on it.'
        ELSE
            'Compare op_statistics with a peer''s. The same kernels running slower point at the card '
            '(temperature, power cap, frequency): move the job off it. More or larger kernels point at '
            'uneven data.'
    END AS advice
FROM named

UNION ALL BY NAME

-- Only the pieces of an op can point at a member that left no capture.
SELECT
    run,
    'some ranks of its groups may be missing, and ' || if(
        run IN (SELECT run FROM captures WHERE level = 0),
        'only level 1 shows waits for those', 'its captures do not show whom they wait for'
    ) AS skipped
FROM communication_groups
ANTI JOIN named USING (run)
ANTI JOIN (FROM communication_ops WHERE waited_for_ns IS NOT NULL) USING (run)
WHERE complete IS NOT true
GROUP BY run

UNION ALL BY NAME

SELECT run, format('rank {} has no complete step to compare', min(rank)) AS skipped
FROM (
    SELECT run, rank FROM step_breakdown GROUP BY ALL HAVING NOT bool_or(complete)
)
ANTI JOIN named USING (run)
GROUP BY run

UNION ALL BY NAME

SELECT run, 'needs at least 2 ranks in the run' AS skipped
FROM runs
ANTI JOIN named USING (run)
WHERE ranks_loaded < 2
