-- One row per communication op, with what its name says about it.
-- A capture without timed ops takes its ops from the vendor's analysis. That analysis of an op is
-- found by name and order, because its start is not the op's own.
CREATE VIEW _classified_ops AS
WITH timed AS (
    SELECT
        * EXCLUDE (step),
        seq AS op_id,
        row_number() OVER (PARTITION BY capture, name ORDER BY start_ns) AS occurrence
    FROM _communication_ops
    SEMI JOIN (SELECT capture, op_id AS seq FROM kernel_details) USING (capture, seq)
),

analysed AS (
    SELECT
        *,
        row_number() OVER (PARTITION BY capture, name ORDER BY start_ns) AS occurrence,
        row_number() OVER (PARTITION BY capture ORDER BY start_ns, name) - 1 AS op_id
    FROM _vendor_communication
),

ops AS (
    FROM timed
    UNION ALL BY NAME
    SELECT capture, op_id, occurrence, step AS vendor_step, name, start_ns, duration_ns
    FROM analysed
    ANTI JOIN timed USING (capture)
),

-- Level 0 text has only the three digits in the op's name; the metadata may complete them.
hashes_by_digits AS (
    SELECT capture, right(group_hash, 3) AS digits, any_value(group_hash) AS declared_hash
    FROM parallel_groups
    GROUP BY ALL
    HAVING count(*) = 1
)

SELECT
    ops.* REPLACE (
        type_in_name(coalesce(op_type, ops.name)) AS op_type,
        coalesce(ops.group_hash, analysed.group_hash, declared_hash, group_in_name(ops.name))
            AS group_hash
    ),
    if(is_p2p(coalesce(ops.op_type, ops.name)), 'p2p', 'collective') AS kind,
    _p2p_direction(coalesce(ops.op_type, ops.name)) AS direction,
    try(element_count * element_bytes(data_type)) AS size_bytes,
    analysed.transit_ns AS vendor_transit_ns,
    analysed.wait_ns AS vendor_wait_ns,
    analysed.synchronization_ns AS vendor_synchronization_ns,
    analysed.idle_ns AS vendor_idle_ns
FROM ops
LEFT JOIN analysed USING (capture, name, occurrence)
LEFT JOIN hashes_by_digits
    ON ops.capture = hashes_by_digits.capture AND digits = group_in_name(ops.name)
