-- communication_groups: one row per group that ran an op.
WITH memberships AS (
    SELECT run, membership.*, role
    FROM _group_memberships AS membership
    JOIN captures USING (capture)
    LEFT JOIN parallel_groups USING (capture, group_hash)
),

seen AS (
    SELECT
        run, group_hash,
        max(group_name) AS group_name,
        max(role) AS role,
        list_sort(list(rank)) AS ranks_seen,
        bool_or(shows_size) AS is_size_known
    FROM memberships
    GROUP BY ALL
),

whole_runs AS (
    SELECT run FROM captures GROUP BY run HAVING count(*) FILTER (status != 'failed') >= max(world_size)
),

missing AS (
    SELECT run, group_hash, list_sort(list(rank)) AS ranks, bool_or(inferred) AS inferred
    FROM _group_members
    ANTI JOIN memberships USING (run, group_hash, rank)
    WHERE rank IS NOT NULL
    GROUP BY ALL
)

SELECT
    seen.*, members_expected,
    coalesce(missing.ranks, []) AS ranks_missing,
    coalesce(missing.inferred, false) AS ranks_inferred,
    CASE
        WHEN len(ranks_seen) < members_expected THEN false
        WHEN is_size_known OR run IN (FROM whole_runs) THEN true
    END AS complete
FROM seen
JOIN (SELECT run, group_hash, count(*) AS members_expected FROM _group_members GROUP BY ALL)
    USING (run, group_hash)
LEFT JOIN missing USING (run, group_hash)
