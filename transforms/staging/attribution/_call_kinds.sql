-- One row per kind and name of framework call that says something about the work inside it.
-- Nothing marks a `record_function` range, so any op that is none of the framework's may be one.
CREATE TABLE _call_kinds AS
SELECT
    kind, name,
    _text_hash(name) AS name_key,
    kind = 'trace' AND starts_with(name, 'nn.Module: ') AS is_module,
    kind = 'trace' AND _is_users_frame(name) AS is_frame,
    kind = 'op' AND regexp_matches(name, '^(autograd::engine::.*)?[\w:]*Backward') AND NOT starts_with(name, 'acl')
        AND (is_numbered OR regexp_matches(name, '::|Backward\d+$')) AS is_backward,
    kind = 'op' AND regexp_matches(name, '^\w+::') AND NOT regexp_matches(name, '^(torch::)?autograd::')
        AS is_torch_op,
    kind = 'op' AND starts_with(name, 'Optimizer.') AS is_optimizer,
    kind = 'op' AND NOT (is_backward OR regexp_matches(
        name, '^\w+::|^(acl|Hccl|ProfilerStep#|triton_|n?[rc]?ccl:)'
        '|^(empty_tensor|(create|record|wait|query|reset|destroy)_event|record_param_comms)$'
    )) AS may_be_range
FROM (SELECT kind, name, count(sequence_number) > 0 AS is_numbered FROM framework_calls GROUP BY ALL)
WHERE kind IN ('op', 'trace')
