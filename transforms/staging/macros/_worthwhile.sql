-- One row per run with steps: whether the fix of this name gives back a share of the step, alone or
-- once the imbalances are fixed. `is_worthwhile` is NULL where the replay does not price the run.
CREATE MACRO _worthwhile(fix_name, least_share) AS TABLE
SELECT
    run, steps, step_ns,
    CASE WHEN run IN (SELECT run FROM _savings)
        THEN coalesce(greatest(saving_ns, later_ns) >= least_share * step_ns, false)
    END AS is_worthwhile
FROM runs
LEFT JOIN (FROM _savings WHERE fix = fix_name) USING (run)
WHERE step_ns > 0
