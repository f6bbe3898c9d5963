-- One row per kernel, op or gap at one of the longest spans that a rule blames in a run.
CREATE VIEW _spanned_evidence AS
WITH spans AS (
    SELECT capture, rule, shortens, span[2] - span[1] AS excess_ns, span[2] AS end_ns
    FROM (SELECT capture, rule, shortens, unnest(spans) AS span FROM _capture_rule_results)
    UNION ALL
    SELECT capture, 'slow_link', 'communication', excess_ns, end_ns FROM _slow_link_excess
    UNION ALL
    SELECT capture, 'retransmission', 'communication', end_ns - start_ns, end_ns FROM _stalled_transfers
),

longest AS (
    SELECT run, rule, rule AS subject, shortens, unnest(worst, recursive := true)
    FROM (
        SELECT run, rule, shortens, max_by({capture: capture, rank: rank, excess_ns: excess_ns, end_ns: spans.end_ns},
            (excess_ns, -rank, -spans.end_ns), 50) AS worst
        FROM spans
        JOIN captures USING (capture)
        WHERE excess_ns > 0
        GROUP BY ALL
    )
    SEMI JOIN _evidence_wanted USING (run, rule)
),

work AS (
    SELECT longest.*, step, name, start_ns, duration_ns, 'kernel_details' AS source
    FROM longest
    JOIN kernel_details USING (capture, end_ns)
    WHERE shortens != 'idle' AND kind = 'compute' AND (shortens = 'computing' OR op_class = 'fused_communication')
    UNION ALL
    SELECT longest.*, step, name, start_ns, duration_ns, 'communication_ops'
    FROM longest
    JOIN communication_ops USING (capture, end_ns)
    WHERE shortens = 'communication'
)

SELECT * EXCLUDE (shortens, end_ns) FROM work

UNION ALL BY NAME

SELECT
    run, rule, subject, span.capture, span.rank, step, start_ns, duration_ns,
    coalesce(event, replace(cause, '_', ' ')) AS name,
    least(duration_ns, sum(least(gap.end_ns, span.end_ns) - greatest(start_ns, from_ns)))::BIGINT AS excess_ns,
    'idle_gaps' AS source
FROM (SELECT *, end_ns - excess_ns AS from_ns FROM longest WHERE shortens = 'idle') AS span
JOIN idle_gaps AS gap ON span.capture = gap.capture AND start_ns < span.end_ns AND gap.end_ns > from_ns
GROUP BY run, rule, subject, span.capture, span.rank, step, start_ns, duration_ns, event, cause
