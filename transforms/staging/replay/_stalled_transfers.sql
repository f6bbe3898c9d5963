-- One row per member of an op that took 4 s or more on every member, and over 4 s of RDMA on this one.
CREATE VIEW _stalled_transfers AS
SELECT
    member.run, member.rank, member.capture, member.name, member.step, collective_id,
    rdma.transit_ns AS rdma_ns,
    op.end_ns - least(member.transit_ns, rdma_ns) AS start_ns,
    op.end_ns
FROM collective_waits AS member
JOIN communication_ops AS op USING (capture, op_id)
JOIN communication_bandwidth AS rdma
    ON member.capture = rdma.capture
    AND member.name = rdma.name
    AND member.step IS NOT DISTINCT FROM rdma.step
    AND member.group_hash = rdma.group_hash
WHERE member.transit_ns >= 4e9 AND link_type = 'RDMA' AND rdma.transit_ns > 4e9
