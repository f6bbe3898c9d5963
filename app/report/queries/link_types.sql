-- One row per type of link.
SELECT
    link_type,
    count(*) AS links,
    count(*) FILTER (slow) AS slow_links,
    count(*) FILTER (dst_rank IS NULL) AS unnamed_links,
    median(gb_per_s) AS median_gb_per_s,
    min(gb_per_s) AS min_gb_per_s
FROM of_run('link_health')
GROUP BY ALL
ORDER BY link_type
