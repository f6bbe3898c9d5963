-- One row per task key that several rows of `tasks` have. `runs` leaves out those that only wrap others.
CREATE TABLE _repeated_tasks AS
SELECT capture, task_key, count(*) AS rows, count_if(_is_run(group_kind, context_id))::BIGINT AS runs
FROM tasks
WHERE task_key IS NOT NULL
GROUP BY ALL
HAVING rows > 1
