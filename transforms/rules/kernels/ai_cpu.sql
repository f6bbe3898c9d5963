-- title: Kernels run on the AI CPU instead of the AI cores
-- needs: op_statistics.task_type
-- replay: shortens computing
-- vendors: ascend
WITH on_cpu AS (
    SELECT capture, coalesce(op_type, name) AS op_type, input_data_types, start_ns, end_ns, duration_ns,
        module, source_line
    FROM kernel_details
    WHERE task_type = 'AI_CPU' AND kind = 'compute'
),

on_cores AS (
    SELECT capture, start_ns, end_ns
    FROM kernel_details
    WHERE task_type IS DISTINCT FROM 'AI_CPU' AND kind = 'compute'
),

op_types AS (
    SELECT
        capture, op_type,
        count(*) AS calls,
        sum(duration_ns) AS total_ns,
        max(duration_ns) AS max_ns,
        as_longest_place(module, source_line, duration_ns) AS place,
        list([start_ns, end_ns]) AS own_spans,
        bool_or(contains(input_data_types, 'DOUBLE')) AS takes_doubles
    FROM on_cpu
    GROUP BY ALL
)

SELECT
    capture,
    outside_ns AS cost_ns,
    flatten(list(own_spans)) AS spans,
    top_items(
        format('{}{} took {} in {}', op_type, place, as_ms(total_ns), as_count(calls, 'call')), total_ns
    ) || '.' AS evidence,
    concat_ws(
        ' ',
        'Find the callers in kernel_details.framework_op, and use a data type or an equivalent op '
        'that the AI cores support.',
        CASE WHEN bool_or(takes_doubles) THEN 'Cast float64 inputs to float32.' END,
        CASE WHEN bool_or(op_type IN ('Index', 'IndexPut', 'IndexPutV2'))
            THEN 'Replace indexing by index_select, or by multiplying with a mask.' END,
        CASE WHEN bool_or(op_type = 'NonZero') THEN 'Replace nonzero by a mask or where.' END,
        CASE WHEN bool_or(op_type = 'ArgMin') THEN 'Give argmin float inputs, or a newer CANN.' END
    ) AS advice
FROM op_types
JOIN time_outside('on_cpu', 'on_cores') USING (capture)
GROUP BY capture, outside_ns
HAVING max(max_ns) >= 20_000
