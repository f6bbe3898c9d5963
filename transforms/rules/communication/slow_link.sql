-- title: A link is slower than the others of its type
-- scope: run
-- needs: link_health
-- vendors: ascend
-- advice: Test the link between these ranks on its own. For RDMA check both ports, the cable and
--   the switch; within a host, check the link state with npu-smi. Move the job if it stays slow.
-- Links work at the same time, so the worst one sets the estimate, as far as its rank's
-- communication is exposed.
WITH exposure AS (
    SELECT capture, sum(exposed_communication_ns) AS exposed_ns FROM step_breakdown GROUP BY ALL
)

SELECT
    run,
    arg_max(rank, (excess_ns, -rank)) AS rank,
    list_sort(list(DISTINCT rank)) AS _ranks,
    max(least(excess_ns, exposed_ns)) AS cost_ns,
    'slow_link' AS _fix,
    top_items(format(
        'The {} link from rank {} to {} moves {:.1f} GB/s where the median link moves {:.1f}',
        link_type, rank, coalesce('rank ' || dst_rank, 'position ' || dst_position, 'its peer'),
        gb_per_s, median_gb_per_s
    ), excess_ns) || '.' AS evidence
FROM link_health
LEFT JOIN exposure USING (capture)
WHERE slow
GROUP BY run

UNION ALL BY NAME

SELECT run, 'no two links of one type to compare' AS skipped
FROM link_health
GROUP BY run
HAVING count(*) = count(DISTINCT link_type)
