-- title: Communication ops were retried, or relayed over another link
-- needs: communication_ops.retry
-- replay: shortens communication
-- vendors: ascend
-- advice: A link dropped out. Check this device's port, cable and optical module with hccn_tool,
--   and the log of the switch.
-- An op costs what it took beyond the median of the untroubled ops like it.
WITH ops AS (
    SELECT
        capture, name, start_ns, end_ns, duration_ns, retry, relay,
        hash(_text_hash(op_type), _text_hash(group_hash), size_bytes) AS likeness,
        coalesce(retry OR relay, false) AS is_troubled
    FROM communication_ops
),

usual AS (
    SELECT capture, likeness, median(duration_ns)::BIGINT AS usual_ns
    FROM ops
    WHERE NOT is_troubled
    GROUP BY ALL
),

overruns AS (
    SELECT ops.* REPLACE (start_ns + usual_ns AS start_ns)
    FROM ops
    LEFT JOIN usual USING (capture, likeness)
    WHERE is_troubled
)

SELECT
    capture,
    exposed_ns AS cost_ns,
    list([start_ns, end_ns]) AS spans,
    format(
        'Ops retried: {}; relayed: {}. The longest, {}, took {}.',
        count(*) FILTER (retry), count(*) FILTER (relay),
        arg_max(name, (duration_ns, name)), as_ms(max(duration_ns))
    ) AS evidence
FROM overruns
LEFT JOIN exposed_during('overruns') USING (capture)
GROUP BY capture, exposed_ns
