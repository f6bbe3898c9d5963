-- One row per description of a kernel, with its class.
-- A GPU kernel's op type may be a custom op, which launches kernels of several classes. Its name
-- then tells. A convolution runs as a matrix product, but is not counted as one on Ascend either.
CREATE VIEW _classified_kernels AS
WITH classes AS (
    SELECT
        op_type, name, task_type,
        coalesce(
            nullif(_op_class(op_type, name), 'other'),
            CASE WHEN task_type = 'KERNEL' AND op_type NOT ILIKE '%convolution%'
                THEN _op_family(regexp_replace(name, '^void ', ''))
            END,
            'other'
        ) AS op_class
    FROM (SELECT DISTINCT op_type, name, task_type FROM _kernels)
)

SELECT kernel.*, op_class
FROM _kernels AS kernel
JOIN classes
    ON kernel.op_type IS NOT DISTINCT FROM classes.op_type
    AND kernel.name IS NOT DISTINCT FROM classes.name
    AND kernel.task_type IS NOT DISTINCT FROM classes.task_type
WHERE kind != 'label'
