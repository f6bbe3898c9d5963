-- One row per kernel, communication op and idle gap of the ranks in $ranks, on their own clocks.
SELECT
    rank, step, kind, start_ns, end_ns, op_id, kernel_id,
    coalesce(name, op_type, 'kernel') AS name,
    if(kind = 'communication', 'communication', 'stream ' || coalesce(stream_id::VARCHAR, 'unknown')) AS track,
    op_type,
    nullif(trim(input_shapes, ';'), '') AS shapes,
    module
FROM of_run('kernel_details')
WHERE list_contains($ranks, rank) AND end_ns IS NOT NULL

UNION ALL BY NAME

SELECT rank, step, 'communication' AS kind, start_ns, end_ns, op_id, name, 'communication' AS track, op_type
FROM of_run('communication_ops')
ANTI JOIN (FROM of_run('kernel_details') WHERE list_contains($ranks, rank) AND kind = 'communication') USING (rank, op_id)
WHERE list_contains($ranks, rank) AND end_ns IS NOT NULL

UNION ALL BY NAME

SELECT rank, step, 'idle' AS kind, start_ns, end_ns, cause AS name, 'idle' AS track, event
FROM of_run('idle_gaps')
WHERE list_contains($ranks, rank)
