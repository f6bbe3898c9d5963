-- One row per module, if any kernel has one: its own kernels' time over all ranks and steps.
SELECT
    module,
    sum(total_ns) FILTER (direction = 'forward') AS forward_ns,
    sum(total_ns) FILTER (direction = 'backward') AS backward_ns,
    sum(total_ns) / sum(sum(total_ns)) OVER () AS share
FROM of_run('module_time')
GROUP BY module
QUALIFY count(module) OVER () > 0
ORDER BY share DESC, module
