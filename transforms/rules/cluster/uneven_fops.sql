-- title: Ranks of one stage do uneven amounts of arithmetic
-- scope: run
-- needs: fops_totals
-- ranks: 2
-- advice: Even out the work: batch samples by length, and check the expert routing and the split
--   of the model. fops_balance has every iteration.
WITH iterations AS (
    SELECT
        run, iteration_id,
        count(*) AS ranks,
        arg_max(rank, (fops, -rank)) AS busiest,
        max(fops) / nullif(avg(fops), 0) AS imbalance
    FROM fops_totals
    LEFT JOIN stragglers USING (run, rank)
    GROUP BY run, coalesce(stage, 0), model_id, iteration_id
)

SELECT
    run,
    busiest AS rank,
    format(
        'Rank {} does {} more operations than the mean of its stage{}.',
        busiest, as_percent(imbalance - 1), coalesce(' in iteration ' || iteration_id, '')
    ) AS evidence
FROM iterations
WHERE imbalance > 1.1
QUALIFY row_number() OVER (PARTITION BY run ORDER BY imbalance DESC, iteration_id, busiest) = 1

UNION ALL BY NAME

SELECT run, 'no two ranks of one stage have fops' AS skipped
FROM iterations
GROUP BY run
HAVING max(ranks) = 1
