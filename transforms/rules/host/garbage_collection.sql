-- title: Python's garbage collector stops the host
-- needs: garbage_collections
-- replay: shortens idle
-- frameworks: pytorch
-- advice: Call gc.freeze() once the model is built. Or call gc.disable(), and gc.collect() on all
--   ranks at the same step, so that they do not pause one after another.
WITH pauses AS (
    SELECT capture, start_ns, end_ns, duration_ns
    FROM garbage_collections
    WHERE duration_ns >= 1_000_000
)

SELECT
    capture,
    idle_ns AS cost_ns,
    list([start_ns, end_ns]) AS spans,
    format(
        'Collections of 1 ms or more took {}, the longest {}.',
        as_ms(sum(duration_ns)), as_ms(max(duration_ns))
    ) || as_idle_clause(idle_ns) AS evidence
FROM pauses
LEFT JOIN idle_during('pauses') USING (capture)
GROUP BY capture, idle_ns
