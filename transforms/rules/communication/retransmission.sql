-- title: RDMA transfers stall as if packets were sent again
-- scope: run
-- needs: collective_waits, communication_bandwidth
-- vendors: ascend
-- ranks: 2
-- advice: Look for dropped packets on this rank's port and its switch. Check that priority flow
--   control is on, and that HCCL_RDMA_TC and HCCL_RDMA_SL match the switch's settings.
-- The members stall together, so the cost is that of one rank and not their sum.
WITH stalls AS (
    FROM _stalled_transfers ANTI JOIN (FROM _incomplete_steps WHERE has_other_steps) USING (capture, step)
)

SELECT
    run,
    arg_max(rank, (rdma_ns, -rank)) AS rank,
    max(exposed_ns) AS cost_ns,
    'retransmission' AS _fix,
    format(
        '{} took 4 s or more on every member. Rank {} spent {} on RDMA in {}.',
        as_count(count(DISTINCT collective_id), 'op'), arg_max(rank, (rdma_ns, -rank)),
        as_ms(max(rdma_ns)), arg_max(name, (rdma_ns, -rank, name))
    ) AS evidence
FROM stalls
LEFT JOIN exposed_during('stalls') USING (capture)
GROUP BY run
