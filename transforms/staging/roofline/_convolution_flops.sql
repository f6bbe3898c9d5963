-- One row per signature of a convolution: two FLOPs for each weight at each place of the output.
-- A transposed one has them at each place of its input.
CREATE VIEW _convolution_flops AS
WITH convolutions AS (
    FROM _signatures WHERE _is_convolution(op_type)
),

-- On Ascend, weights are tiled and padded. The kernels that convert them show their true size.
true_sizes AS (
    SELECT
        capture,
        if(starts_with(input_formats, 'FRACTAL_Z'), inputs[1], outputs[1]) AS weights,
        min(least(elements(inputs[1]), elements(outputs[1]))) AS size
    FROM _signatures
    WHERE op_type = 'TransData' AND contains(input_formats || output_formats, 'FRACTAL_Z')
    GROUP BY ALL
),

on_ascend AS (
    SELECT
        capture, signature,
        CASE WHEN contains(op_type, 'Backprop') THEN 3 WHEN contains(op_type, 'Transpose') THEN 2 END AS place,
        coalesce(inputs[place], outputs[1]) AS result,
        coalesce(formats[place], split_part(output_formats, ';', 1)) AS layout,
        if(contains(op_type, 'BackpropFilter'), outputs[1], inputs[if(place = 2, 3, 2)]) AS weights,
        CASE
            WHEN contains(layout, 'C1HWC0') THEN result[-4] * result[-1]
            WHEN ends_with(layout, 'HWC') THEN result[-1]
            ELSE result[2]
        END AS channels
    FROM convolutions
    WHERE NOT starts_with(op_type, 'aten::')
),

-- A GPU trace has no output shapes, but the op after a convolution takes its output.
next_inputs AS (
    SELECT signature, mode(next_input ORDER BY next_input) AS result
    FROM (
        SELECT _signature(kernel) AS signature, lead(split_part(input_shapes, ';', 1)) OVER own AS next_input
        FROM (
            FROM _kernels
            SEMI JOIN (FROM convolutions WHERE starts_with(op_type, 'aten::')) USING (capture)
            WHERE regexp_matches(input_shapes, '^\d+,\d+,\d')
            QUALIFY input_shapes IS DISTINCT FROM lag(input_shapes) OVER (PARTITION BY capture ORDER BY seq)
        ) AS kernel
        WINDOW own AS (PARTITION BY capture ORDER BY seq)
    )
    JOIN convolutions USING (signature)
    WHERE parse_shapes(next_input)[1][:2] = [inputs[1][1], inputs[2][1]]
    GROUP BY signature
),

forward AS (
    SELECT capture, signature, inputs[1] AS input, inputs[2] AS weights, parse_shapes(result)[1] AS result
    FROM convolutions
    JOIN next_inputs USING (signature)
    WHERE NOT regexp_matches(op_type, 'backward|transpose')
)

SELECT signature, 2 * elements(result) / nullif(channels, 0) * coalesce(size, elements(weights)) AS flops
FROM on_ascend
LEFT JOIN true_sizes USING (capture, weights)

UNION ALL

SELECT signature, 2 * elements(result) / nullif(result[2], 0) * elements(weights) FROM forward

UNION ALL

SELECT signature, 2 * elements(inputs[1]) / nullif(inputs[1][2], 0) * elements(inputs[2])
FROM convolutions
WHERE contains(op_type, 'transpose') AND NOT contains(op_type, 'backward')

UNION ALL

SELECT own.signature, max(CASE
    WHEN ends_with(op_type, '_input') THEN 2 * elements(inputs[3]) * elements(inputs[2]) / nullif(inputs[2][2], 0)
    WHEN ends_with(op_type, '_weight') THEN 2 * elements(weights) * elements(inputs[2]) / nullif(inputs[2][2], 0)
    -- Both gradients. The input has the fewer places if the convolution is transposed.
    ELSE 4 * elements(inputs[3]) * list_min([elements(shape) / nullif(shape[2], 0) FOR shape IN inputs[:2]])
END)
FROM convolutions AS own
LEFT JOIN forward ON own.capture = forward.capture AND (result, input) = (inputs[2], inputs[3])
WHERE contains(op_type, 'backward')
GROUP BY own.signature
