-- One row per figure of a run that the gate may watch. `share` is an op type's part of the kernel time.
-- A server's mix of requests varies, so it has phases instead of a step, and op types of one phase.
CREATE VIEW _run_metrics AS
WITH whole_steps AS (
    SELECT run, capture, step, step_ns, own.source = 'kernels' AS has_kernels, phase
    FROM step_breakdown AS own
    JOIN (SELECT capture, run FROM captures) USING (capture)
    LEFT JOIN (SELECT capture, step, phase FROM steps) USING (capture, step)
    WHERE complete
),

counted AS (
    FROM whole_steps
    WHERE has_kernels
    QUALIFY phase IS NOT DISTINCT FROM min(phase) OVER (PARTITION BY run)  -- decode, if there is any
),

op_types AS (
    SELECT run, name, list(total_ns / ranks) AS totals_ns
    FROM (
        SELECT
            run, step, sum(duration_ns) AS total_ns,
            if(grouping(label) = 1, 'all kernels', label)
                || coalesce(' in ' || nullif(phase, 'decode'), '') AS name
        FROM (SELECT * EXCLUDE (name), coalesce(op_type, name) AS label FROM kernel_details)
        JOIN counted USING (capture, step)
        WHERE kind = 'compute' AND op_class != 'fused_communication'
        GROUP BY run, step, phase, ROLLUP (label)
    )
    JOIN (SELECT run, step, count(*) AS ranks FROM counted GROUP BY ALL) USING (run, step)
    WHERE name IS NOT NULL AND total_ns IS NOT NULL
    GROUP BY run, name
)

SELECT run, 'step' AS metric, 'step' AS name, median(step_ns) AS value, 1::DOUBLE AS share
FROM (SELECT run, step, avg(step_ns) AS step_ns FROM whole_steps GROUP BY ALL)
ANTI JOIN phase_statistics USING (run)
GROUP BY run

UNION ALL

SELECT run, 'phase', phase, median_ns, 1 FROM phase_statistics

UNION ALL

-- A rank that lost its records may have been the fullest.
SELECT run, 'memory', 'memory', max(peak_bytes), 1
FROM captures
LEFT JOIN _framework_peaks USING (capture)
WHERE profile_memory IS NOT false OR peak_bytes IS NOT NULL
GROUP BY run
HAVING count(peak_bytes) = count(*)

UNION ALL

SELECT run, 'op_type', name, list_median(list_resize(totals_ns, steps, 0)) AS value, value / max(value) OVER (PARTITION BY run)
FROM op_types
JOIN (SELECT run, count(DISTINCT step) AS steps FROM counted GROUP BY run) USING (run)
