-- One row per thing that the captures of a run cannot show, as a sentence.
CREATE VIEW _blind_spots AS
WITH ranks AS (
    SELECT
        run, rank,
        CASE
            WHEN status = 'failed' THEN 'The capture of {} failed to load.'
            WHEN capture NOT IN (SELECT capture FROM _rank_steps) THEN
                'No step was recorded whole on {}, so a straggler there would go unnoticed.'
            WHEN capture NOT IN (SELECT capture FROM _rank_steps WHERE has_kernels) THEN
                'There are no kernels from {}, so the replay cannot see what a fix does there.'
        END AS template
    FROM captures
    SEMI JOIN _rank_steps USING (run)
),

coverage AS (
    SELECT
        run,
        count(*) AS replays,
        count(*) FILTER (NOT trusted) AS untrusted,
        arg_min(reason, step) FILTER (NOT trusted) AS first_reason,
        min(step) FILTER (NOT trusted) AS first_step,
        bool_and(step = -1) AS is_unmarked
    FROM replays
    GROUP BY run
),

pauses AS (
    SELECT run, sum(pause_ns) AS pause_ns, sum(observed_ns) AS observed_ns
    FROM _rank_steps
    WHERE has_kernels AND run NOT IN (SELECT run FROM phase_statistics)  -- a server pauses between requests
    GROUP BY run
)

SELECT run, 1 AS place, format(template, as_numbered('rank', own)) AS sentence
FROM (SELECT run, template, list(rank) AS own FROM ranks WHERE template IS NOT NULL GROUP BY ALL)

UNION ALL

SELECT run, 2, format(
    'This rests on {:,} of {:,} ranks. One of the others may hold the job up, so a fix may give back '
    'less than its cost.', ranks_loaded, ranks_expected
)
FROM runs
WHERE ranks_loaded BETWEEN 1 AND ranks_expected - 1

UNION ALL

SELECT run, 2,
    'The captures do not show how many ranks the job has, so a rank that was not profiled may be '
    'holding it up. A wait for it would count as communication.'
FROM runs
WHERE may_have_more_ranks AND ranks_loaded >= ranks_expected

UNION ALL

SELECT DISTINCT run, 3,
    'Level 0 records no shapes, links or waits within an op. Level 1 would show slow links, slow '
    'kernels, and whom an op waits for.'
FROM captures
WHERE level = 0

UNION ALL

SELECT run, 4, if(
    is_unmarked,
    'There are no step marks, so a steady fault cannot be told from a passing one.',
    'With one step, a steady fault cannot be told from one bad step, or from uneven data.'
)
FROM coverage
WHERE replays = 1

UNION ALL

SELECT run, 5, format(
    '{} In step {}, {}.',
    if(
        run IN (SELECT run FROM _savings),
        format('The costs leave out {} of {} steps, whose replay is not trusted.', untrusted, replays),
        'The replay is not trusted, so costs are the rules'' own estimates.'
    ),
    first_step, first_reason
)
FROM coverage
WHERE untrusted > 0

UNION ALL

SELECT run, 6, format(
    'Time that no step covers passes between the steps, and adds {} to them.',
    as_percent(pause_ns / observed_ns)
)
FROM pauses
WHERE 20 * pause_ns > observed_ns AND observed_ns > 0
