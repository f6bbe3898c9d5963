-- One row for each of the fixes that give most back.
SELECT * EXCLUDE (job, run) FROM of_run('best_fixes') ORDER BY place
