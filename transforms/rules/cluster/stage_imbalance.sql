-- title: Pipeline stages have uneven work
-- scope: run
-- needs: stragglers
-- ranks: 2
-- advice: This is the partition, not a bad card. Move layers from the heavy stage to a lighter
--   one; the stage that holds the embedding or the loss head needs fewer of them.
SELECT
    run,
    max(delay_ns) AS cost_ns,  -- what an even split would save
    format(
        'Stage {} (ranks {}) computes {} a step longer than the lightest stage.',
        stage,
        array_to_string(list_sort(list(rank))[:8], ', ') || if(count(*) > 8, ' ...', ''),
        as_ms(max(stage_excess_ns / steps))
    ) AS evidence
FROM stragglers
JOIN runs USING (run)
WHERE cause = 'stage_imbalance'
GROUP BY run, stage
