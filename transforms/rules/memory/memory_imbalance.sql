-- title: Some ranks use far more memory than their peers
-- scope: run
-- needs: memory_peaks.allocated_bytes
-- ranks: 2
-- advice: The fullest rank limits the batch size of all. Compare its memory_at_peak with a peer's:
--   look for work that only it does, such as evaluation or logging, and for uneven shards or tokens.
WITH peaks AS (
    SELECT
        run, rank, capture, peak_bytes,
        count(*) OVER peers AS ranks,
        quantile_disc(peak_bytes, 0.5) OVER peers AS usual_bytes
    FROM _framework_peaks
    JOIN _stages USING (capture)
    WINDOW peers AS (PARTITION BY run, stage)
)

SELECT
    run,
    arg_max(rank, (peak_bytes, -rank)) AS rank,
    list(peaks.rank ORDER BY peaks.rank) AS _ranks,
    format(
        'The peak of {} is up to {}, against {} for the median of the stage.',
        as_numbered('rank', _ranks), as_bytes(max(peak_bytes)), as_bytes(arg_max(usual_bytes, peak_bytes))
    ) || coalesce(' ' || arg_max(holders, (peak_bytes, -rank)), '') AS evidence
FROM peaks
LEFT JOIN _peak_holders USING (capture)
WHERE peak_bytes > 1.2 * usual_bytes AND peak_bytes - usual_bytes > 100 * 2 ** 20
GROUP BY run

UNION ALL BY NAME

SELECT run, 'no two ranks of one stage have memory records' AS skipped
FROM peaks
GROUP BY run
HAVING max(ranks) = 1
