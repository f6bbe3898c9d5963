-- One row per range on the host with which a step begins: those that the user named, or else a server's.
-- vLLM and SGLang annotate each iteration with its requests. vLLM-Ascend opens it with `prepare input`.
CREATE VIEW _step_openers AS
WITH ranges AS (
    SELECT capture, name, start_ns FROM _named_ranges
    UNION ALL
    SELECT capture, name, start_ns FROM framework_calls WHERE name = getvariable('step_marker')::VARCHAR
    UNION ALL
    SELECT capture, message, start_ns FROM markers WHERE message = getvariable('step_marker')::VARCHAR
)

SELECT DISTINCT
    capture_number,
    start_ns,
    CASE
        WHEN name = getvariable('step_marker')::VARCHAR THEN 1
        WHEN regexp_matches(name, '^execute_.*context_\d+\(.*generation_\d+\(') THEN 2
        WHEN name = 'prepare input' THEN 3
    END AS precedence,
    regexp_matches(name, 'context_[1-9]') AS prefills,
    regexp_matches(name, 'generation_[1-9]') AS decodes
FROM ranges
JOIN _capture_order USING (capture)
WHERE precedence IS NOT NULL
QUALIFY precedence = min(precedence) OVER (PARTITION BY capture)
