-- latest_runs: one row per job. A run without steps has nothing to diagnose, so it comes last.
SELECT *, count(*) OVER (PARTITION BY job) AS runs
FROM runs
QUALIFY row_number() OVER (PARTITION BY job ORDER BY step_ns IS NULL, start_ns DESC, run DESC) = 1
