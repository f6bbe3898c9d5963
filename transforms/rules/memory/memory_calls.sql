-- title: Allocating and freeing device memory takes time
-- needs: api_statistics
-- replay: shortens idle
-- vendors: ascend
-- advice: Remove calls of empty_cache() from the step, and set
--   PYTORCH_NPU_ALLOC_CONF=expandable_segments:True. If memory is nearly full, the allocator frees
--   its cache to make room: shrink the batch or recompute activations.
WITH slow_apis AS (
    SELECT capture, name, calls, total_ns
    FROM api_statistics
    WHERE name IN ('aclMallocMemInner', 'aclrtFreePhysical', 'aclrtFree') AND total_ns >= 10_000_000
),

slow_calls AS (
    SELECT capture, start_ns, end_ns FROM host_calls SEMI JOIN slow_apis USING (capture, name)
)

SELECT
    capture,
    coalesce(idle_ns, least(sum(total_ns), steps_ns) * idle_share) AS cost_ns,
    spans,
    top_items(format('{} took {} in {}', name, as_ms(total_ns), as_count(calls, 'call')), total_ns)
        || '.' || as_idle_clause(idle_ns) AS evidence
FROM slow_apis
LEFT JOIN idle_during('slow_calls') USING (capture)
LEFT JOIN (SELECT capture, list([start_ns, end_ns]) AS spans FROM slow_calls GROUP BY ALL) USING (capture)
LEFT JOIN idle_shares('slow_apis') USING (capture)
GROUP BY capture, idle_ns, idle_share, steps_ns, spans
