-- One row per distinct kernel or communication op: the columns of kernel_details that never differ
-- between its executions.
CREATE VIEW _descriptions AS
SELECT * EXCLUDE (capture, signature, is_twin) REPLACE (
    if(is_twin, 'communication', kind) AS kind,
    if(is_twin OR kind = 'communication', 'COMMUNICATION', task_type) AS task_type,
    if(is_twin OR kind != 'compute', 'communication', op_class) AS op_class
)
FROM _distinct_kernels

UNION ALL BY NAME

SELECT
    description, name,
    type_in_name(coalesce(op_type, name)) AS op_type,
    'communication' AS kind,
    'COMMUNICATION' AS task_type,
    'communication' AS op_class
FROM _distinct_ops
