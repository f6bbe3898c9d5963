-- One row per node of the replay: a compute kernel, or an op, which a kernel that communicates is too.
-- A matmul that communicates is one of each. A rank without kernels has only its ops.
-- It reads public tables only.
CREATE VIEW _replay_nodes AS
WITH synchronizations AS (
    SELECT capture, end_ns AS synchronized_ns
    FROM host_calls
    SEMI JOIN (FROM api_statistics WHERE regexp_matches(name, '(?i)synchronize|memcpy')) USING (capture, name)
    WHERE end_ns IS NOT NULL AND (NOT contains(name, 'Async') OR duration_ns > 100_000)
),

-- An ASOF join sorts its rows, so it gets only the columns that it needs.
last_synchronizations AS (
    SELECT kernel.capture, kernel_id, synchronized_ns
    FROM (SELECT capture, kernel_id, launch_ns FROM kernel_details WHERE launch_ns IS NOT NULL) AS kernel
    ASOF JOIN synchronizations ON kernel.capture = synchronizations.capture AND launch_ns >= synchronized_ns
),

kernels AS (
    SELECT
        capture, kernel.step AS own_step, kernel_id, op_id, kind, name, op_type, input_shapes,
        stream_id, launch_ns, module,
        coalesce(is_own_part, false) AS is_own_part,
        (kind != 'compute' OR op_class = 'fused_communication') AND part.is_own_part IS NOT true AS is_op,
        start_ns + if(part.is_own_part = false, own_ns, 0) AS start_ns,
        if(part.is_own_part, kernel.start_ns + own_ns, end_ns) AS end_ns
    FROM kernel_details AS kernel
    LEFT JOIN (SELECT *, unnest([true, false]) AS is_own_part FROM _fused_matmuls) AS part
        USING (capture, kernel_id)
    WHERE kind != 'schedule' AND kernel.end_ns IS NOT NULL
),

nodes AS (
    SELECT
        timeline, zero_ns, observed_ns, _rank_steps.run, _rank_steps.rank, kernel.*, synchronized_ns,
        coalesce(op.collective_id, fused.collective_id) AS collective_id,
        coalesce(op.transit_ns, fused.transit_ns) AS transit_ns,
        coalesce(op.last_rank, fused.last_rank) AS last_rank,
        is_p2p, may_have_two_partners, role, group_hash, size_bytes
    FROM kernels AS kernel
    LEFT JOIN last_synchronizations USING (capture, kernel_id)
    JOIN _rank_steps ON (kernel.capture, kernel.own_step) = (_rank_steps.capture, _rank_steps.own_step)
    LEFT JOIN _op_transits AS op ON kernel.capture = op.capture AND kernel.op_id = op.op_id
    LEFT JOIN kernel_waits AS fused ON kernel.capture = fused.capture AND kernel.kernel_id = fused.kernel_id
    WHERE has_kernels

    UNION ALL BY NAME

    SELECT
        timeline, zero_ns, op.* EXCLUDE (step, duration_ns, hides_wait),
        'communication' AS kind, true AS is_op
    FROM _op_transits AS op
    JOIN _rank_steps ON op.capture = _rank_steps.capture AND op.step = own_step
    WHERE NOT has_kernels AND _rank_steps.nodes > 0
)

SELECT
    timeline, run, rank, capture, kernel_id, op_type, input_shapes, size_bytes, is_op, role, module,
    coalesce(is_own_part, false) AS is_own_part,
    start_ns - zero_ns AS start_ns,
    end_ns - zero_ns AS end_ns,
    -- A graph was launched when its model loaded, which says nothing of the host in this step.
    CASE WHEN launch_ns - zero_ns > -(2 * observed_ns + 1_000_000_000) THEN launch_ns - zero_ns END
        AS launch_ns,
    synchronized_ns - zero_ns AS synchronized_ns,
    _node_name(kind, name, op_type) AS name,
    _text_hash(_node_name(kind, name, op_type)) AS label,
    _text_hash(role) AS role_key,
    if(kind = 'compute', hash(stream_id), _text_hash(coalesce(group_hash, ''))) AS stream,
    kind = 'compute' AND is_op AS is_fused,
    coalesce(is_p2p, false) AS is_p2p,
    coalesce(may_have_two_partners, false) AS may_have_two_partners,
    CASE WHEN is_p2p THEN _role_kind(role) IS NULL ELSE false END AS joins_stages,
    CASE WHEN kind = 'compute' THEN false
        ELSE coalesce(regexp_matches(op_type, '(?i)reduce'), false)
    END AS is_reduction,
    CASE WHEN is_reduction THEN coalesce(_role_kind(role) = 'data', false) ELSE false END AS is_gradient,
    coalesce(collective_id, -1) AS collective_id,
    least(transit_ns, end_ns - start_ns) AS transit_ns,
    coalesce(last_rank, rank) AS last_rank
FROM nodes
