-- One row per slow link, costliest first.
SELECT
    *,
    format('{} → {}', rank, coalesce(dst_rank::VARCHAR, 'position ' || dst_position, '?')) AS link,
    excess_ns / (SELECT greatest(steps, 1) FROM of_run('runs')) AS step_excess_ns
FROM of_run('link_health')
WHERE slow
ORDER BY excess_ns DESC, rank, dst_rank
