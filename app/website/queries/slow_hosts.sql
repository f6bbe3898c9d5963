-- One row per device that straggled again and again, or whose host did.
FROM repeat_stragglers
WHERE straggling_runs > 1 OR host_straggling_jobs > 1
ORDER BY straggling_jobs DESC, straggling_runs DESC, host, device_id, jobs, rank
