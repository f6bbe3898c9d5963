-- task_summary: the rows of tasks that the vendor lists.
SELECT * FROM tasks WHERE listed
