-- finding_evidence: one row for each of the ten worst rows behind a finding.
-- Rows of a later `choice` count only if there are none of an earlier one.
WITH waits AS (
    SELECT run, capture, step, own.name, start_ns, own.duration_ns, wait_ns, last_rank, own.kind = 'p2p' AS is_p2p,
        'collective_waits' AS source
    FROM collective_waits AS own
    JOIN (SELECT capture, op_id, start_ns FROM communication_ops) USING (capture, op_id)
),

candidates AS (
    FROM _spanned_evidence

    UNION ALL BY NAME

    SELECT *, 'kernel_details' AS source FROM _slower_kernels

    UNION ALL BY NAME

    SELECT wanted.*, step, name, start_ns, duration_ns, 'kernel_details' AS source
    FROM (FROM _evidence_wanted WHERE shows = 'kernels') AS wanted
    JOIN kernel_details USING (capture)
    WHERE kind = 'compute' AND (
        rule != 'stage_imbalance' OR (run, wanted.rank) IN (SELECT (run, rank) FROM stragglers WHERE cause = 'stage_imbalance')
    )

    UNION ALL BY NAME

    SELECT wanted.*, step, coalesce(event, replace(cause, '_', ' ')) AS name, start_ns, duration_ns, 'idle_gaps' AS source
    FROM (FROM _evidence_wanted WHERE shows = 'gaps') AS wanted
    JOIN idle_gaps USING (capture)

    UNION ALL BY NAME

    SELECT wanted.*, step, name, start_ns, duration_ns, wait_ns AS excess_ns, source
    FROM (FROM _evidence_wanted WHERE shows = 'waits') AS wanted
    JOIN waits USING (run, capture)
    LEFT JOIN (SELECT DISTINCT run, fix AS subject, unnest(ranks) AS last_rank, true AS is_blamed FROM _straggler_groups)
        USING (run, subject, last_rank)
    WHERE wait_ns > 0 AND if(rule = 'straggler', is_blamed, is_p2p)

    UNION ALL BY NAME

    -- Only a match with another rank tells a transfer from a wait. An op without one stands in for both.
    SELECT
        wanted.*, op.step, op.name, start_ns, op.duration_ns,
        CASE WHEN shows = 'transfers' THEN transit_ns END AS excess_ns,
        if(excess_ns IS NULL, 'communication_ops', 'collective_waits') AS source,
        if(excess_ns IS NULL, 2, 1) AS choice
    FROM (FROM _evidence_wanted WHERE shows IN ('transfers', 'waits')) AS wanted
    JOIN communication_ops AS op USING (capture)
    LEFT JOIN (
        SELECT capture, op_id, transit_ns
        FROM collective_waits
        SEMI JOIN (FROM collectives WHERE members_seen > 1) USING (run, collective_id)
    ) USING (capture, op_id)
    WHERE CASE rule WHEN 'pipeline_bubble' THEN kind = 'p2p' WHEN 'small_packets' THEN size_bytes < 16e6 IS NOT false ELSE true END

    UNION ALL BY NAME

    SELECT wanted.*, 'fetch of a batch' AS name, clock_ns AS start_ns, wait_ns AS duration_ns, 'get_next_waits' AS source
    FROM (FROM _evidence_wanted WHERE shows = 'fetches') AS wanted
    JOIN get_next_waits USING (capture)

    UNION ALL BY NAME

    SELECT wanted.*, concat(name, ' (', as_bytes(size_bytes), ')') AS name, allocation_ns AS start_ns,
        size_bytes AS weight, 'operator_memory' AS source
    FROM (FROM _evidence_wanted WHERE shows = 'blocks') AS wanted
    JOIN operator_memory USING (capture)
    WHERE size_bytes > 0 AND allocation_ns IS NOT NULL AND (rule != 'memory_leak' OR release_ns IS NULL)

    UNION ALL BY NAME

    SELECT wanted.*, step, if(step = -1, 'the whole capture', 'the whole step') AS name,
        device_start_ns - greatest(0, preparing_ns) AS start_ns, step_ns AS duration_ns,
        'step_breakdown' AS source, 3 AS choice
    FROM _evidence_wanted AS wanted
    JOIN step_breakdown USING (capture)
),

worst AS (
    SELECT run, rule, subject, unnest(rows, recursive := true)
    FROM (
        SELECT
            run, rule, subject,
            max_by(
                {rank: rank, step: step, name: name, start_ns: start_ns, duration_ns: duration_ns,
                    excess_ns: excess_ns, source: source, weight: coalesce(weight, excess_ns, duration_ns)},
                (coalesce(weight, excess_ns, duration_ns, 0), -rank, -coalesce(start_ns, 0), name), 10
            ) AS rows
        FROM candidates
        ANTI JOIN _incomplete_steps USING (capture, step)
        GROUP BY run, rule, subject, coalesce(choice, 1)
        QUALIFY row_number() OVER (PARTITION BY run, rule, subject ORDER BY coalesce(choice, 1)) = 1
    )
)

SELECT
    * REPLACE (step + coalesce(shift, 0) AS step),
    row_number() OVER (PARTITION BY run, rule ORDER BY weight DESC, rank, start_ns, name) AS place
FROM worst
LEFT JOIN step_shifts USING (run, rank)
