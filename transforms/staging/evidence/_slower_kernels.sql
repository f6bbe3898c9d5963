-- One row per kernel of a rank that is blamed for computing, with its excess over the usual time of that kernel.
-- That is the median of the means on all ranks but the stragglers; without shapes, within its stage.
CREATE VIEW _slower_kernels AS
WITH wanted AS (
    FROM _evidence_wanted WHERE shows = 'slower kernels'
),

kernels AS NOT MATERIALIZED (
    SELECT run, capture, step, name, start_ns, duration_ns,
        hash(_text_hash(coalesce(op_type, name)), _text_hash(input_shapes), if(input_shapes IS NULL, stage, NULL))
            AS signature
    FROM kernel_details
    JOIN (
        SELECT capture, run, stage
        FROM captures
        SEMI JOIN wanted USING (run)
        LEFT JOIN stragglers USING (run, rank)
    ) USING (capture)
    WHERE kind = 'compute' AND op_class != 'fused_communication'
),

usual AS (
    SELECT run, signature, coalesce(median(mean_ns) FILTER (is_blamed IS NULL), median(mean_ns)) AS usual_ns
    FROM (SELECT run, capture, signature, avg(duration_ns) AS mean_ns FROM kernels GROUP BY ALL)
    LEFT JOIN (SELECT DISTINCT capture, true AS is_blamed FROM wanted WHERE rule = 'straggler') USING (capture)
    GROUP BY run, signature
)

SELECT wanted.*, step, name, start_ns, duration_ns, (duration_ns - usual_ns)::BIGINT AS excess_ns
FROM kernels
JOIN usual USING (run, signature)
JOIN wanted USING (run, capture)
WHERE excess_ns > 0
