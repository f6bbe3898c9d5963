-- problems: one row per thing that was skipped or doubted.
WITH doubts AS (
    SELECT capture, message FROM _doubts
    UNION ALL
    SELECT capture, doubt FROM _run_assignments WHERE doubt IS NOT NULL
    UNION ALL
    SELECT capture, message FROM _matching_doubts
    UNION ALL
    SELECT
        capture,
        format('has an MFU of {:.0f}%, which no device can reach: its shapes, durations or peak speed '
            'are wrong. If the peak is, set --peak-tflops', 100 * max(greatest(matmul_mfu, step_mfu)))
    FROM mfu
    WHERE greatest(matmul_mfu, step_mfu) > 1
    GROUP BY capture
    UNION ALL
    SELECT capture, format('has no range, op or kernel "{}", so --step-marker is not used', marker)
    FROM (SELECT capture, getvariable('step_marker')::VARCHAR AS marker FROM _captures)
    SEMI JOIN step_breakdown USING (capture)
    ANTI JOIN (FROM steps WHERE source NOT IN ('annotated', 'inferred')) USING (capture)
    WHERE marker IS NOT NULL
),

broken_rules AS (
    SELECT job, rule, reason FROM _capture_rule_results WHERE broken
    UNION
    SELECT job, rule, reason FROM _run_rule_results WHERE broken
)

SELECT job, rank, capture, path, severity, message FROM _read_problems

UNION ALL

SELECT job, rank, capture, path, 'warning', message
FROM doubts
JOIN _captures USING (capture)
ANTI JOIN _read_problems USING (capture, message)  -- older manifests hold one of the doubts too

UNION ALL

SELECT job, NULL, NULL, rule || '.sql', 'warning', format('rule {} is skipped: {}', rule, reason)
FROM broken_rules
