-- One row per transfer by RDMA. An RDMASend only hands its payload to the network card: the data
-- has arrived when the next Notify_Wait for that peer ends. Several payloads can share that wait.
CREATE VIEW _rdma_transfers AS
WITH payloads AS (
    -- A send of 4 bytes is a signal.
    FROM communication_pieces WHERE piece_type = 'RDMASend' AND size_bytes > 4
),

waits AS (
    FROM communication_pieces
    SEMI JOIN payloads USING (capture, op_id)
    WHERE _piece_activity(piece_type) = 'wait'
)

SELECT
    sent.capture, sent.op_id, sent.src_position, sent.dst_position,
    waits.start_ns AS wait_start_ns,
    sum(sent.size_bytes) AS size_bytes,
    avg(sent.size_bytes) AS packet_bytes,
    max(waits.end_ns) - min(sent.start_ns) AS transit_ns
FROM payloads AS sent
ASOF JOIN waits
    ON sent.capture = waits.capture
    AND sent.op_id = waits.op_id
    AND sent.dst_position = waits.dst_position
    AND coalesce(sent.plane_id, -1) = coalesce(waits.plane_id, -1)
    AND sent.start_ns <= waits.start_ns
GROUP BY ALL
