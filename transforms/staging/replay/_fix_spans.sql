-- One row per span of time that a rule's fix would take from a timeline.
-- A rule on idle time that knows only its total takes that share of every gap.
CREATE VIEW _fix_spans AS
WITH fired AS (
    SELECT capture, rule AS fix, shortens, spans, cost_ns
    FROM _capture_rule_results
    WHERE shortens IS NOT NULL AND cost_ns > 0
),

spans AS (
    SELECT capture, fix, shortens, span[1] AS start_ns, span[2] AS end_ns
    FROM (SELECT *, unnest(spans) AS span FROM fired)
    UNION ALL
    SELECT capture, 'slow_link', 'communication', end_ns - excess_ns, end_ns FROM _slow_link_excess
    UNION ALL
    SELECT capture, 'retransmission', 'communication', start_ns, end_ns FROM _stalled_transfers
),

timelines AS (
    SELECT *, zero_ns + begin_ns AS from_ns FROM _rank_steps WHERE nodes > 0
),

-- A span counts for the timeline in which it starts, and for that in which it ends.
at_starts AS (
    SELECT span.*, timeline, until_ns
    FROM (FROM spans WHERE end_ns > start_ns) AS span
    ASOF LEFT JOIN (
        SELECT capture, timeline, from_ns, least(
            zero_ns + finish_ns + 1, lead(from_ns) OVER (PARTITION BY capture ORDER BY from_ns)
        ) AS until_ns
        FROM timelines
    ) AS own ON span.capture = own.capture AND start_ns >= from_ns
),

touching AS (
    SELECT timeline, fix, shortens, start_ns, end_ns FROM at_starts WHERE start_ns < until_ns
    UNION
    SELECT own.timeline, fix, shortens, start_ns, end_ns
    FROM (FROM at_starts WHERE coalesce(end_ns > until_ns, true)) AS span
    ASOF JOIN timelines AS own ON span.capture = own.capture AND end_ns > from_ns
    WHERE end_ns - 1 <= zero_ns + finish_ns
),

placed AS (
    SELECT
        run, rank, timeline, fix, shortens,
        1::DOUBLE AS share,
        if(shortens = 'idle', greatest(begin_ns, start_ns - zero_ns), start_ns - zero_ns) AS start_ns,
        if(shortens = 'idle', least(finish_ns, end_ns - zero_ns), end_ns - zero_ns) AS end_ns
    FROM touching
    JOIN timelines USING (timeline)
    WHERE has_kernels OR shortens = 'communication'

    UNION ALL

    SELECT
        run, rank, timeline, fix, shortens,
        least(1, cost_ns / sum(idle_ns) OVER (PARTITION BY capture, fix)), begin_ns, finish_ns
    FROM (
        SELECT capture, fix, shortens, sum(cost_ns) AS cost_ns
        FROM fired
        WHERE spans IS NULL AND shortens = 'idle'
        GROUP BY ALL
    )
    JOIN timelines USING (capture)
    WHERE has_kernels AND idle_ns > 0
),

-- What all the recorded ranks of a stage have, its other ranks will have too.
by_stage AS (
    SELECT run, fix, count(DISTINCT rank) >= any_value(ranks) AS has_whole_stage
    FROM (SELECT DISTINCT run, fix, rank FROM placed)
    JOIN (SELECT run, rank, stage FROM _stages) USING (run, rank)
    LEFT JOIN (SELECT run, stage, count(DISTINCT rank) AS ranks FROM _rank_loads WHERE has_kernels GROUP BY ALL)
        USING (run, stage)
    GROUP BY run, fix, stage
)

SELECT placed.*, shortens = 'communication' OR has_whole_stages AS is_job_wide
FROM placed
JOIN (SELECT run, fix, bool_and(has_whole_stage) AS has_whole_stages FROM by_stage GROUP BY ALL) USING (run, fix)
