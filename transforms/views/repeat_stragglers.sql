-- repeat_stragglers: one row per device that straggled. Without a host, a job's rank stands for it.
-- A bad step counts only where every rank of the host had it.
WITH hosted AS (
    SELECT
        job, run, host, device_id, cause, wait_caused_ns,
        coalesce(pattern, 'steady') AS pattern,
        coalesce(host_id, host) AS machine,
        CASE WHEN machine IS NULL THEN job END AS own_job,
        CASE WHEN machine IS NULL THEN rank END AS own_rank
    FROM stragglers
    LEFT JOIN captures USING (job, run, rank)
),

seen AS (
    SELECT
        *,
        is_culprit(cause) AND cause != 'unexplained' AND (
            pattern = 'steady'
            OR machine IS NOT NULL AND count(*) OVER on_host > 1
                AND bool_and(is_machine_fault(cause) AND pattern = 'some_steps') OVER on_host
        ) AS straggled
    FROM hosted
    WINDOW on_host AS (PARTITION BY job, run, machine)
),

hosts AS (
    SELECT machine, count(DISTINCT job) AS host_straggling_jobs
    FROM seen
    WHERE straggled
    GROUP BY machine
)

SELECT
    max(host) AS host,
    machine AS host_id,
    max(device_id) AS device_id,
    own_rank AS rank,
    count(*) AS runs,
    count(*) FILTER (straggled) AS straggling_runs,
    count(DISTINCT job) FILTER (straggled) AS straggling_jobs,
    host_straggling_jobs,
    list_sort(list(DISTINCT job) FILTER (straggled)) AS jobs,
    list_sort(list(DISTINCT cause) FILTER (straggled)) AS causes,
    sum(wait_caused_ns) FILTER (straggled) AS wait_caused_ns
FROM seen
LEFT JOIN hosts USING (machine)
GROUP BY machine, CASE WHEN machine IS NOT NULL THEN device_id END, own_job, own_rank, host_straggling_jobs
HAVING bool_or(straggled)
