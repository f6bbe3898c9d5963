-- title: Operators are compiled while the job runs
-- needs: api_statistics
-- replay: shortens idle
-- vendors: ascend
-- frameworks: pytorch
-- advice: Call torch_npu.npu.set_compile_mode(jit_compile=False) and set
--   torch_npu.npu.config.allow_internal_format = False, to use the prebuilt kernels.
-- Calls are counted per step, so that a longer capture of the same job gets the same verdict.
WITH compiling AS (
    SELECT capture, calls, total_ns, max_ns
    FROM api_statistics
    JOIN _extents USING (capture)
    WHERE name = 'aclopCompileAndExecute'
        AND (calls >= 20 * greatest(steps, 1) OR max_ns >= 100_000_000)
),

compilations AS (
    SELECT capture, start_ns, end_ns
    FROM host_calls
    SEMI JOIN compiling USING (capture)
    WHERE name = 'aclopCompileAndExecute'
)

SELECT
    capture,
    coalesce(idle_ns, least(total_ns, steps_ns) * idle_share) AS cost_ns,
    spans,
    format(
        '{} of aclopCompileAndExecute took {}, the longest {}.',
        as_count(calls, 'call'), as_ms(total_ns), as_ms(max_ns)
    ) || as_idle_clause(idle_ns) AS evidence
FROM compiling
LEFT JOIN idle_during('compilations') USING (capture)
LEFT JOIN (SELECT capture, list([start_ns, end_ns]) AS spans FROM compilations GROUP BY ALL) USING (capture)
LEFT JOIN idle_shares('compiling') USING (capture)
