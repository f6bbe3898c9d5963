-- _group_members: one row per position in a communication group.
-- Frameworks space a group's ranks evenly. So even without metadata, two profiled members are
-- enough to work out the others. One is enough only if the group is the whole job.
WITH memberships AS (
    SELECT
        run, membership.*, world_size,
        count(*) FILTER (least_size > 1) OVER (PARTITION BY capture) AS own_groups
    FROM _group_memberships AS membership
    JOIN captures USING (capture)
),

declared AS (
    SELECT run, group_hash, any_value(global_ranks) AS global_ranks
    FROM parallel_groups
    JOIN memberships USING (capture, group_hash)
    GROUP BY ALL
),

spacing AS (
    SELECT
        run, group_hash,
        greatest(max(least_size), count(*)) AS size,
        min(position) AS first_position,
        arg_min(rank, position) AS first_rank,
        CASE
            WHEN max(position) > min(position)
                THEN (arg_max(rank, position) - first_rank) // (max(position) - min(position))
            WHEN first_rank = first_position AND coalesce(max(world_size) = size, max(own_groups) = 1)
                THEN 1
        END AS stride
    FROM memberships
    GROUP BY run, group_hash
),

even_groups AS (
    SELECT run, group_hash, true AS is_even
    FROM memberships
    JOIN spacing USING (run, group_hash)
    GROUP BY ALL
    HAVING bool_and(
        rank = first_rank + stride * (position - first_position)
        AND first_rank >= stride * first_position
    )
),

places AS (
    SELECT *, unnest(range(size)) AS position FROM spacing
),

declared_places AS (
    SELECT
        run, group_hash,
        generate_subscripts(global_ranks, 1) - 1 AS position,
        unnest(global_ranks) AS declared_rank
    FROM declared
),

seen AS (
    SELECT run, group_hash, position, min(rank) AS seen_rank FROM memberships GROUP BY ALL
)

SELECT
    run, group_hash, position,
    coalesce(
        declared_rank, seen_rank,
        CASE WHEN is_even THEN first_rank + stride * (position - first_position) END
    ) AS rank,
    coalesce(declared_rank, seen_rank) IS NULL AND rank IS NOT NULL AS inferred
FROM places
LEFT JOIN declared_places USING (run, group_hash, position)
LEFT JOIN seen USING (run, group_hash, position)
LEFT JOIN even_groups USING (run, group_hash)
