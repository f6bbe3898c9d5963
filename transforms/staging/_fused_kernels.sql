-- One row per kernel that communicates, with the group that it most likely exchanges data in.
-- A kernel does not record its group. Tokens travel among the experts, and the rest among the
-- tensor-parallel ranks. Where the metadata lists no such group, any rank may be a partner.
CREATE VIEW _fused_kernels AS
WITH kernels AS (
    SELECT
        capture, kernel_id, step, name, start_ns, end_ns, duration_ns,
        coalesce(op_type, name) AS op_type,
        if(regexp_matches(coalesce(op_type, name), '(?i)dispatch|combine|barrier|deep_ep|all?toall'),
            'experts', 'tensors') AS shares
    FROM kernel_details
    WHERE op_class = 'fused_communication' AND end_ns IS NOT NULL
),

declared AS (
    SELECT
        capture,
        _role_kind(role) AS shares,
        md5(arg_max(global_ranks, len(global_ranks))::VARCHAR) AS members  -- a list may be long
    FROM parallel_groups
    WHERE len(global_ranks) > 1
    GROUP BY ALL
)

SELECT
    kernels.*, captures.run, captures.rank,
    coalesce(
        members,
        CASE WHEN shares = 'tensors' AND tensor_parallel_size > 1
            THEN (captures.rank // tensor_parallel_size)::VARCHAR
        END,
        'any'
    ) || ' ' || shares AS group_key
FROM kernels
JOIN captures USING (capture)
LEFT JOIN declared USING (capture, shares)
