-- _lent_steps: one row per step that a capture without marks takes from a peer.
-- Of the nearest ranks with steps of their own, the lender is the one that shares the most collectives.
-- Inferred steps count as a rank's own only if no rank marked any.
-- A step begins at the nearest kernel that has the name of the lender's first, or else at the same
-- time as the lender's.
-- The pipeline computes the capture's tables again with these rows, so they must not depend on those.
WITH own_steps AS (
    SELECT run, rank, capture
    FROM captures
    JOIN (
        SELECT capture, bool_or(source IN ('marked', 'iteration')) AS is_marked
        FROM steps
        WHERE source != 'peers'
        GROUP BY capture
    ) USING (capture)
    QUALIFY is_marked = bool_or(is_marked) OVER (PARTITION BY run)
),

parties AS (
    SELECT run, rank, capture, base_rank, offset_ns, capture IN (SELECT capture FROM own_steps) AS lends
    FROM captures
    JOIN _clocks USING (run, rank)
    WHERE kernels > 0
    QUALIFY bool_or(lends) OVER (PARTITION BY run) AND bool_or(NOT lends) OVER (PARTITION BY run)
),

-- All pairs of ranks would be too many. A borrower looks only at the next lender below and above it:
-- in each of its collectives, on its clock, and in its run.
candidates AS (
    SELECT DISTINCT capture, unnest([below, above]) AS lender
    FROM (
        SELECT
            capture, lends,
            lag(if(lends, capture, NULL) IGNORE NULLS) OVER by_rank AS below,
            lead(if(lends, capture, NULL) IGNORE NULLS) OVER by_rank AS above
        FROM (
            SELECT run, rank, capture, lends, collective_id
            FROM parties
            JOIN (SELECT capture, collective_id FROM collective_waits) USING (capture)
            UNION ALL BY NAME
            SELECT run, rank, capture, lends, unnest([base_rank, NULL]) AS base_rank FROM parties
        )
        WINDOW by_rank AS (PARTITION BY run, collective_id, base_rank ORDER BY rank)
    )
    WHERE NOT lends
),

shared AS (
    SELECT capture, lender, count(*) FILTER (kind = 'collective') AS collectives, count(*) AS ops
    FROM candidates
    JOIN collective_waits USING (capture)
    SEMI JOIN (SELECT capture AS lender, collective_id FROM collective_waits) USING (lender, collective_id)
    GROUP BY ALL
),

-- Clocks that nothing ties together are taken to agree.
loans AS (
    SELECT
        own.capture, lender,
        own.base_rank = peer.base_rank AS is_tied,
        if(is_tied, own.offset_ns - peer.offset_ns, 0) AS offset_ns
    FROM candidates
    LEFT JOIN shared USING (capture, lender)
    JOIN parties AS own USING (capture)
    JOIN parties AS peer ON peer.capture = lender
    QUALIFY row_number() OVER (
        PARTITION BY own.capture
        ORDER BY collectives DESC, ops DESC, is_tied DESC, abs(peer.rank - own.rank), peer.rank
    ) = 1
),

kernels AS (
    SELECT capture, step, name, start_ns, end_ns
    FROM kernel_details
    WHERE capture IN (SELECT unnest([capture, lender]) FROM loans)
),

offered AS (
    SELECT
        loans.capture, step, preparing_ns, opening,
        CASE WHEN tail_ns IS NOT NULL THEN step_ns END AS host_ns,
        first_ns + offset_ns AS from_ns,
        last_ns + offset_ns AS until_ns,
        (last_ns - first_ns) // 4 AS reach_ns
    FROM loans
    JOIN (
        SELECT capture AS lender, step, arg_min(name, (start_ns, name)) AS opening,
            min(start_ns) AS first_ns, max(end_ns) AS last_ns
        FROM kernels
        GROUP BY ALL
    ) USING (lender)
    JOIN (SELECT capture AS lender, step, preparing_ns, step_ns, tail_ns FROM step_breakdown)
        USING (lender, step)
),

starts AS (
    SELECT
        offered.*,
        coalesce(arg_min(start_ns, (abs(start_ns - from_ns), start_ns)), any_value(from_ns)) AS start_ns
    FROM offered
    LEFT JOIN (SELECT capture, name AS opening, start_ns FROM kernels) AS namesake
        ON (offered.capture, offered.opening) = (namesake.capture, namesake.opening)
        AND abs(start_ns - from_ns) <= reach_ns
    GROUP BY ALL
)

SELECT
    capture, step, start_ns, preparing_ns, host_ns,
    coalesce(
        lead(start_ns) OVER (PARTITION BY capture ORDER BY start_ns) - 1,
        if(captured_until_ns <= until_ns + reach_ns, captured_until_ns, until_ns)
    ) AS end_ns
FROM starts
JOIN (SELECT capture, max(end_ns) AS captured_until_ns FROM kernels GROUP BY ALL) USING (capture)
