-- What the members of a group with this role share, as Megatron, MindSpeed, MindSpore and vLLM
-- name the roles: `data`, `experts`, `tensors` or `context`. NULL for a group that may span stages.
CREATE MACRO _role_kind(role) AS CASE
    WHEN regexp_matches(role, '(?i)(^|[-_])(e?dp|fsdp|data)([-_]|$)') THEN 'data'
    WHEN regexp_matches(role, '(?i)^((tp[-_])?(ep|exp|expert\w*)|mc2)$') THEN 'experts'
    WHEN regexp_matches(role, '(?i)^(tp|tensor\w*)$') THEN 'tensors'
    WHEN regexp_matches(role, '(?i)^(cp|context)([-_]|$)') THEN 'context'
END
