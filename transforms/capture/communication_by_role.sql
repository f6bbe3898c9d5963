-- communication_by_role: one row per role with exposed communication in a step.
-- Time is cut wherever an op or a kernel starts or ends, and an exposed piece is shared equally among
-- the roles that are active in it. A role's time is read from the running sum of one such share.
WITH ops AS (
    SELECT capture, kernel.step, role, kernel.start_ns, kernel.end_ns
    FROM kernel_details AS kernel
    LEFT JOIN (SELECT capture, op_id, group_hash FROM communication_ops) USING (capture, op_id)
    LEFT JOIN (SELECT capture, group_hash, nullif(max(role), '') AS role FROM parallel_groups GROUP BY ALL)
        USING (capture, group_hash)
    WHERE kernel.kind = 'communication' AND kernel.end_ns IS NOT NULL
),

-- Ops of one role may overlap, and the role is then active once.
role_spans AS (
    SELECT
        capture, step, role, end_ns,
        greatest(start_ns, max(end_ns) OVER (
            PARTITION BY capture, step, role ORDER BY start_ns
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        )) AS from_ns
    FROM ops
    QUALIFY end_ns > from_ns
),

edges AS (
    SELECT capture, step, role, unnest([from_ns, end_ns]) AS time_ns, unnest([1, -1]) AS opens, 0 AS hides
    FROM role_spans
    UNION ALL
    SELECT capture, step, NULL, unnest([start_ns, end_ns]), 0, unnest([1, -1])
    FROM kernel_details
    SEMI JOIN (FROM step_breakdown WHERE overlapped_ns > 0) USING (capture, step)
    WHERE kind = 'compute' AND end_ns > start_ns
),

pieces AS (
    SELECT
        *,
        row_number() OVER so_far AS position,
        (sum(opens) OVER so_far - opens)::BIGINT AS active_roles,
        CASE WHEN active_roles > 0 AND sum(hides) OVER so_far = hides
            THEN (time_ns - lag(time_ns) OVER so_far) // active_roles
            ELSE 0
        END AS share_ns
    FROM edges
    WINDOW so_far AS (PARTITION BY capture, step ORDER BY time_ns ROWS UNBOUNDED PRECEDING)
),

shares AS (
    SELECT capture, step, role, -sum(opens * shared_ns) AS share_ns
    FROM (
        SELECT *, sum(share_ns) OVER (PARTITION BY capture, step ORDER BY position) AS shared_ns
        FROM pieces
        WHERE share_ns > 0 OR opens != 0
    )
    SEMI JOIN (FROM step_breakdown WHERE source = 'kernels') USING (capture, step)
    WHERE opens != 0
    GROUP BY ALL
)

-- The largest role takes what rounding left over. The vendor's figures have no roles.
SELECT
    capture, step, role,
    coalesce(share_ns, 0) + if(
        row_number() OVER (PARTITION BY capture, step ORDER BY share_ns DESC, role) = 1,
        exposed_communication_ns - coalesce(sum(share_ns) OVER (PARTITION BY capture, step), 0), 0
    ) AS exposed_ns
FROM step_breakdown
LEFT JOIN shares USING (capture, step)
QUALIFY exposed_ns > 0
