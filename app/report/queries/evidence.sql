-- One row for each of the worst rows behind a finding, with its start on the common clock.
-- Several stragglers take turns, so that each is among the first.
SELECT evidence.* EXCLUDE (job, run), start_ns - coalesce(offset_ns, 0) AS common_start_ns
FROM of_run('finding_evidence') AS evidence
LEFT JOIN of_run('clock_offsets') USING (rank)
ORDER BY rule, if(rule = 'straggler', row_number() OVER (PARTITION BY rule, rank ORDER BY place), 0), place
