-- finding_steps: one row per trusted step and finding that the replay priced.
SELECT run, rule, rank, step, by_step.saving_ns AS cost_ns
FROM _priced_findings
JOIN _step_savings AS by_step USING (run, fix)
