-- One row per run, by job and time, with its top finding and a digest of what its page is made from.
WITH digests AS (
    SELECT job, run, sum(digest) AS digest
    FROM (
        SELECT job, run, md5_number_lower(own::VARCHAR) AS digest FROM (SELECT * EXCLUDE (step_change) FROM runs) AS own
        UNION ALL SELECT job, run, md5_number_lower(own::VARCHAR) FROM captures AS own
        UNION ALL SELECT job, run, md5_number_lower(own::VARCHAR) FROM findings AS own
        UNION ALL SELECT job, run, md5_number_lower(own::VARCHAR) FROM checks AS own
        UNION ALL SELECT job, run, md5_number_lower(own::VARCHAR) FROM problems AS own
        UNION ALL SELECT job, run, md5_number_lower(own::VARCHAR) FROM verdicts AS own
        UNION ALL SELECT job, run, md5_number_lower(own::VARCHAR) FROM kernel_statistics AS own
        UNION ALL SELECT job, run, md5_number_lower(own::VARCHAR) FROM best_fixes AS own
    )
    GROUP BY ALL
),

states AS (
    SELECT job, run, count(*) FILTER (status = 'partial') AS partial, count(*) FILTER (status = 'failed') AS failed
    FROM captures
    GROUP BY ALL
)

SELECT
    runs.*, partial, failed, all_clear, title, priority, cost_ns,
    strftime(make_timestamp_ns(start_ns), '%Y-%m-%d %H:%M') AS started,
    concat(own.digest, ' ', of_job.digest) AS digest,
    (runs.job, runs.run) IN (SELECT (job, run) FROM latest_runs) AS is_latest
FROM runs
LEFT JOIN states USING (job, run)
LEFT JOIN (SELECT job, run, all_clear FROM verdicts) USING (job, run)
LEFT JOIN (SELECT job, run, title, priority, cost_ns FROM top_findings WHERE place = 1 AND priority != 'low') USING (job, run)
LEFT JOIN digests AS own USING (job, run)
LEFT JOIN (SELECT job, digest FROM digests WHERE run IS NULL) AS of_job USING (job)
ORDER BY job, start_ns, run
