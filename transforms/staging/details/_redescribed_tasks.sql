-- One row per task key that has several descriptions. Most have one, and so need no sorting.
CREATE TABLE _redescribed_tasks AS
SELECT capture, task_key, count(*) AS descriptions, max(seq) AS last_seq
FROM _kernels
WHERE task_key IS NOT NULL
GROUP BY ALL
HAVING descriptions > 1
