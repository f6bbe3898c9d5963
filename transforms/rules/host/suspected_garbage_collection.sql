-- title: The host falls silent, as in a garbage collection
-- needs: kernel_details, host_calls
-- replay: shortens idle
-- vendors: ascend
-- advice: Profile again with gc_detect_threshold=1 to confirm it. If no collection shows, look for
--   blocking I/O or another process on the rank's CPU cores.
WITH gaps AS (
    SELECT capture, start_ns, end_ns, duration_ns
    FROM idle_gaps
    WHERE part = 'free' AND duration_ns > 200_000_000 AND cause IN ('unexplained', 'framework_op')
),

activity AS (
    SELECT
        gap.capture, gap.start_ns,
        count(*) AS calls,
        sum(least(call.end_ns, gap.end_ns) - greatest(call.start_ns, gap.start_ns)) AS calls_ns
    FROM (SELECT * FROM host_calls SEMI JOIN gaps USING (capture) WHERE level = 'acl') AS call
    ASOF JOIN gaps AS gap ON call.capture = gap.capture AND call.end_ns > gap.start_ns
    WHERE call.start_ns < gap.end_ns
    GROUP BY ALL
)

SELECT
    capture,
    sum(duration_ns) AS cost_ns,
    list([start_ns, end_ns]) AS spans,
    format(
        'The device idled {} in gaps of over 200 ms with hardly a CANN call, the longest {}.',
        as_ms(cost_ns), as_ms(max(duration_ns))
    ) AS evidence
FROM gaps
LEFT JOIN activity USING (capture, start_ns)
WHERE coalesce(calls_ns * 100 < duration_ns AND calls * 10_000_000 < duration_ns, true)
GROUP BY capture

UNION ALL BY NAME

SELECT DISTINCT capture, 'the capture records its collections: see garbage_collection' AS skipped
FROM garbage_collections
