-- fops_balance: one row per iteration, over the ranks of a run.
SELECT
    run, model_id, iteration_id,
    count(*) AS ranks,
    sum(fops) AS fops,
    min(fops) AS min_fops,
    max(fops) AS max_fops,
    arg_min(captures.rank, (fops, captures.rank)) AS min_rank,
    arg_max(captures.rank, (fops, -captures.rank)) AS max_rank,
    max(fops) / nullif(avg(fops), 0) AS imbalance,
    sum(fops) / nullif(sum(total_time_ns), 0) / 1000 AS tflops
FROM fops_totals
JOIN captures USING (capture)
GROUP BY ALL
