-- One row per message about this run or the whole job, errors first.
SELECT severity, message, list_distinct(list(rank)) AS ranks, min(path) AS path
FROM problems
WHERE job = getvariable('job') AND coalesce(run = getvariable('run'), true)
GROUP BY severity, message
ORDER BY severity, list_min(ranks), message
