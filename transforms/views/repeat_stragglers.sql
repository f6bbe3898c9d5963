-- repeat_stragglers: one row per device that straggled by its own compute or host.
-- A bad step counts only where every rank of the host had it.
WITH seen AS (
    SELECT
        job, host,
        coalesce(host_id, host) AS host_id,
        device_id, cause, wait_caused_ns,
        is_machine_fault(cause) AND (
            coalesce(pattern, 'steady') = 'steady'
            OR count(*) OVER on_host > 1
                AND bool_and(is_machine_fault(cause) AND pattern = 'some_steps') OVER on_host
        ) AS straggled
    FROM captures
    JOIN stragglers USING (job, run, rank)
    WHERE coalesce(host_id, host) IS NOT NULL AND status != 'failed'
    WINDOW on_host AS (PARTITION BY job, run, coalesce(host_id, host))
),

hosts AS (
    SELECT host_id, count(DISTINCT job) AS host_straggling_jobs
    FROM seen
    WHERE straggled
    GROUP BY host_id
)

SELECT
    max(host) AS host,
    host_id, device_id,
    count(*) AS runs,
    count(*) FILTER (straggled) AS straggling_runs,
    count(DISTINCT job) FILTER (straggled) AS straggling_jobs,
    host_straggling_jobs,
    list_sort(list(DISTINCT job) FILTER (straggled)) AS jobs,
    list_sort(list(DISTINCT cause) FILTER (straggled)) AS causes,
    sum(wait_caused_ns) FILTER (straggled) AS wait_caused_ns
FROM seen
JOIN hosts USING (host_id)
GROUP BY host_id, device_id, host_straggling_jobs
HAVING bool_or(straggled)
