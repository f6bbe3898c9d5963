-- One row per distinct description of a kernel, with its class and a number that stands for it.
-- A GPU kernel's op type may be a custom op, which launches kernels of several classes. Its name
-- then tells. A convolution runs as a matrix product, but is not counted as one on Ascend either.
CREATE TABLE _distinct_kernels AS
WITH kernels AS (
    SELECT DISTINCT
        capture, kind, name, op_type, task_type, op_state, hf32_eligible, block_dim, mix_block_dim,
        COLUMNS('^(in|out)put_')
    FROM _kernels
    WHERE kind != 'label'
),

classes AS (
    SELECT
        op_type, name, task_type,
        coalesce(
            nullif(_op_class(op_type, name), 'other'),
            CASE WHEN task_type = 'KERNEL' AND op_type NOT ILIKE '%convolution%'
                THEN _op_family(regexp_replace(name, '^void ', ''))
            END,
            'other'
        ) AS op_class
    FROM (SELECT DISTINCT op_type, name, task_type FROM kernels)
)

SELECT
    kernel.*, op_class,
    _is_twin(kernel.name, kernel.task_type) AS is_twin,
    _signature(kernel) AS signature,
    row_number() OVER () AS description
FROM kernels AS kernel
JOIN classes
    ON kernel.op_type IS NOT DISTINCT FROM classes.op_type
    AND kernel.name IS NOT DISTINCT FROM classes.name
    AND kernel.task_type IS NOT DISTINCT FROM classes.task_type
