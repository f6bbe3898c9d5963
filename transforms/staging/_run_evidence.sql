-- One row per capture: everything that hints at which other captures were taken with it.
CREATE VIEW _run_evidence AS
SELECT
    job, rank, capture, path, status, framework, first_step, last_step,
    -- The captures of one msprof cluster import, or of one process's devices, belong together.
    coalesce(cluster_import, nullif(regexp_extract(path, '(.*)/device_\d+$', 1), '')) AS collection,
    coalesce(host_id, host) AS host,
    coalesce(start_ns, session_start_ns, session_end_ns) AS start_ns,
    coalesce(end_ns, session_end_ns, session_start_ns) AS end_ns,
    launch_names, group_hashes,
    published.run AS published_run,
    is_set_aside, last_run
FROM _captures
LEFT JOIN (SELECT * EXCLUDE (job, rank) FROM _published_runs) AS published USING (capture)
LEFT JOIN (SELECT * EXCLUDE (job, rank) FROM _extents) USING (capture)
LEFT JOIN (
    -- A group name that ends in a timestamp is new at every launch of the job.
    SELECT
        capture,
        list(group_name) FILTER (regexp_matches(group_name, '%.*_\d{13,}$')) AS launch_names,
        list(group_hash) AS group_hashes
    FROM _group_memberships
    GROUP BY capture
) USING (capture)
ORDER BY status = 'failed', start_ns NULLS LAST, published_run NULLS LAST, path, capture
