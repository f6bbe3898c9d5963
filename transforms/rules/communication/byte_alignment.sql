-- title: Some transfers are not aligned to 512 bytes
-- needs: communication_pieces.size_bytes
-- replay: shortens communication
-- vendors: ascend
-- advice: Pad the buffers that are communicated, so that each rank's share is a multiple of 512
--   bytes.
-- A transfer costs what it took beyond aligned ones of a similar size on that type of link.
WITH transfers AS NOT MATERIALIZED (
    SELECT
        capture, op_id, plane_id, link_type, size_bytes, start_ns, end_ns, duration_ns,
        size_bytes % 512 = 0 AS is_aligned,
        floor(log2(greatest(size_bytes, 1))) AS size_class
    FROM communication_pieces
    WHERE transport = 'SDMA' AND link_type != 'LOCAL' AND size_bytes > 512
),

aligned AS (
    SELECT capture, link_type, size_class, sum(duration_ns) / sum(size_bytes) AS ns_per_byte
    FROM transfers
    WHERE is_aligned AND duration_ns IS NOT NULL
    GROUP BY ALL
),

overruns AS (
    SELECT
        capture, op_id, plane_id, size_bytes, duration_ns, end_ns,
        start_ns + least(duration_ns, (size_bytes * ns_per_byte)::BIGINT) AS start_ns,
        ns_per_byte IS NOT NULL AS is_priced
    FROM transfers
    LEFT JOIN aligned USING (capture, link_type, size_class)
    WHERE NOT is_aligned
),

-- An op's planes run side by side, so it is longer by the overrun of one.
op_overruns AS (
    SELECT capture, list([end_ns - overrun_ns, end_ns]) AS spans
    FROM (
        SELECT capture, op_id, max(overrun_ns)::BIGINT AS overrun_ns
        FROM (
            SELECT capture, op_id, sum(end_ns - start_ns) AS overrun_ns
            FROM overruns
            GROUP BY capture, op_id, plane_id
        )
        GROUP BY ALL
    )
    JOIN communication_ops USING (capture, op_id)
    GROUP BY ALL
)

SELECT capture, CASE WHEN is_priced THEN exposed_ns END AS cost_ns, spans, evidence
FROM (
    SELECT
        capture,
        bool_or(is_priced) AS is_priced,
        format(
            '{} between devices took {}; the largest has {} bytes.',
            as_count(count(*), 'unaligned transfer'), as_ms(coalesce(sum(duration_ns), 0)),
            max(size_bytes)
        ) AS evidence
    FROM overruns
    GROUP BY capture
)
LEFT JOIN exposed_during('overruns') USING (capture)
LEFT JOIN op_overruns USING (capture)
