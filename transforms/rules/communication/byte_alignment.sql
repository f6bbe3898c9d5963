-- title: Some transfers are not aligned to 512 bytes
-- needs: communication_pieces.size_bytes
-- vendors: ascend
-- advice: Pad the buffers that are communicated, so that each rank's share is a multiple of 512
--   bytes.
-- A transfer costs what it took beyond aligned ones of a similar size on that type of link.
WITH transfers AS NOT MATERIALIZED (
    SELECT
        capture, link_type, size_bytes, start_ns, end_ns, duration_ns,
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
        capture, size_bytes, duration_ns, end_ns,
        start_ns + least(duration_ns, (size_bytes * ns_per_byte)::BIGINT) AS start_ns,
        ns_per_byte IS NOT NULL AS is_priced
    FROM transfers
    LEFT JOIN aligned USING (capture, link_type, size_class)
    WHERE NOT is_aligned
)

SELECT
    capture,
    CASE WHEN bool_or(is_priced) THEN exposed_ns END AS cost_ns,
    format(
        '{} between devices took {}; the largest has {} bytes.',
        as_count(count(*), 'unaligned transfer'), as_ms(coalesce(sum(duration_ns), 0)),
        max(size_bytes)
    ) AS evidence
FROM overruns
LEFT JOIN exposed_during('overruns') USING (capture)
GROUP BY capture, exposed_ns
