-- title: A repeated sequence of kernels could be fused
-- needs: kernel_details.input_shapes
-- replay: shortens idle
-- vendors: ascend
-- advice: Replace the sequence by a fused op, or compile that part of the model as a graph, so that
--   it is launched once and its intermediate results stay on the chip.
-- Only the best sequence is reported, since the others are mostly shifted copies of it. Running
-- sums give the time of each occurrence, less what an overlapping earlier one has counted.
WITH kernels AS (
    SELECT
        capture, step, kernel_id, start_ns, duration_ns, module, source_line,
        coalesce(idle_ns, 0) AS gap_ns,
        coalesce(op_type, name) AS label,
        hash(_text_hash(name), _text_hash(input_shapes)) AS signature,
        coalesce(aic_total_time_ns, 0) AS cube_ns,
        coalesce(aic_mte2_time_ns + aic_fixpipe_time_ns + aiv_mte2_time_ns + aiv_mte3_time_ns, 0)
            AS transfer_ns
    FROM kernel_details
    WHERE kind = 'compute' AND task_type IS DISTINCT FROM 'AI_CPU' AND duration_ns IS NOT NULL
),

frequent AS (
    SELECT capture, signature, greatest(steps, 1) AS step_count
    FROM kernels
    JOIN _extents USING (capture)
    GROUP BY ALL
    HAVING count(*) > 5 * step_count
),

summed AS (
    SELECT
        *,
        kernel_id - row_number() OVER so_far AS unbroken_stretch,
        sum(duration_ns) OVER so_far::BIGINT AS busy_sum,
        sum(gap_ns) OVER so_far::BIGINT AS gap_sum,
        sum(cube_ns) OVER so_far::BIGINT AS cube_sum,
        sum(transfer_ns) OVER so_far::BIGINT AS transfer_sum
    FROM kernels
    JOIN frequent USING (capture, signature)
    WINDOW so_far AS (PARTITION BY capture ORDER BY kernel_id ROWS UNBOUNDED PRECEDING)
),

occurrences AS (
    SELECT
        capture,
        kernel_id AS first_id,
        unnest(range(3, len(ahead) + 1)) AS length,
        unnest([hash(ahead[:n]) FOR n IN range(3, len(ahead) + 1)]) AS sequence
    FROM (
        SELECT capture, kernel_id, list(signature) OVER (
            PARTITION BY capture, step, unbroken_stretch ORDER BY kernel_id
            ROWS BETWEEN CURRENT ROW AND 9 FOLLOWING
        ) AS ahead
        FROM summed
    )
),

trimmed AS (
    SELECT
        *,
        first_id + length - 1 AS last_id,
        greatest(
            first_id, length + lag(first_id) OVER (PARTITION BY capture, sequence ORDER BY first_id)
        ) AS new_id
    FROM occurrences
),

sequences AS (
    SELECT
        trimmed.capture, length, sequence,
        min(first_id) AS example_id,
        sum(last_id - new_id + 1) // length AS repeats,
        sum(upto.busy_sum - since.busy_sum + since.duration_ns) AS busy_ns,
        sum(upto.gap_sum - since.gap_sum + if(new_id > first_id, since.gap_ns, 0)) AS gaps_ns,
        sum(upto.cube_sum - since.cube_sum + since.cube_ns) AS on_cube_ns,
        sum(upto.transfer_sum - since.transfer_sum + since.transfer_ns) AS moving_ns
    FROM trimmed
    JOIN summed AS since ON trimmed.capture = since.capture AND new_id = since.kernel_id
    JOIN summed AS upto ON trimmed.capture = upto.capture AND last_id = upto.kernel_id
    GROUP BY trimmed.capture, sequence, length
    HAVING repeats > 5 * any_value(since.step_count)
),

best AS (
    SELECT
        sequences.*,
        busy_ns * 10 < 4 * (busy_ns + gaps_ns) AND (busy_ns + gaps_ns) * 100 > steps * step_ns
            AS waits_for_host,
        CASE WHEN waits_for_host THEN gaps_ns END AS cost_ns
    FROM sequences
    JOIN _extents USING (capture)
    WHERE waits_for_host OR on_cube_ns > 0 AND moving_ns * 10 > 8 * on_cube_ns
    QUALIFY row_number() OVER (
        PARTITION BY capture ORDER BY cost_ns DESC NULLS LAST, busy_ns DESC, length, example_id
    ) = 1
),

best_spans AS (
    SELECT best.capture, list([since.start_ns, upto.start_ns]) AS spans
    FROM best
    JOIN trimmed USING (capture, sequence)
    JOIN summed AS since ON best.capture = since.capture AND first_id = since.kernel_id
    JOIN summed AS upto ON best.capture = upto.capture AND last_id = upto.kernel_id
    WHERE waits_for_host
    GROUP BY ALL
)

SELECT
    capture, cost_ns,
    any_value(spans) AS spans,
    format(
        '{}{} ran {} times, for {}; {}.',
        string_agg(label, ' > ' ORDER BY kernel_id),
        as_place(arg_min(module, kernel_id), arg_min(source_line, kernel_id)),
        repeats, as_ms(busy_ns),
        if(waits_for_host, 'the device idled ' || as_ms(cost_ns) || ' between them',
            'moving data takes over 80% of their cube time')
    ) AS evidence
FROM (SELECT *, unnest(range(example_id, example_id + length)) AS kernel_id FROM best)
JOIN summed USING (capture, kernel_id)
LEFT JOIN best_spans USING (capture)
GROUP BY capture, cost_ns, repeats, busy_ns, waits_for_host
