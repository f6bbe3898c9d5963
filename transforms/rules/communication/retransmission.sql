-- title: RDMA transfers stall as if packets were sent again
-- scope: run
-- needs: collective_waits, communication_bandwidth
-- vendors: ascend
-- ranks: 2
-- advice: Look for dropped packets on this rank's port and its switch. Check that priority flow
--   control is on, and that HCCL_RDMA_TC and HCCL_RDMA_SL match the switch's settings.
-- The members stall together, so the cost is that of one rank and not their sum.
WITH stalls AS (
    SELECT
        member.run, member.rank, member.capture, member.name, collective_id,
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
)

SELECT
    run,
    arg_max(rank, (rdma_ns, -rank)) AS rank,
    max(exposed_ns) AS cost_ns,
    format(
        '{} took 4 s or more on every member. Rank {} spent {} on RDMA in {}.',
        as_count(count(DISTINCT collective_id), 'op'), arg_max(rank, (rdma_ns, -rank)),
        as_ms(max(rdma_ns)), arg_max(name, (rdma_ns, -rank, name))
    ) AS evidence
FROM stalls
LEFT JOIN exposed_during('stalls') USING (capture)
GROUP BY run
