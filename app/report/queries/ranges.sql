-- One row per name of a range, over all ranks and steps.
SELECT name, sum(calls) AS calls, sum(host_ns) AS on_host_ns, sum(computing_ns) AS kernels_ns
FROM of_run('range_time')
GROUP BY name
ORDER BY sum(computing_ns) DESC, sum(host_ns) DESC, name
LIMIT 1000
