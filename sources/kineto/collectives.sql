-- The kernels of NCCL and RCCL, with what PyTorch recorded of their groups and sizes.

CREATE MACRO known_collective(text) AS map {
    'reducescatter': 'reduce_scatter', 'allreduce': 'all_reduce', 'allgather': 'all_gather',
    'alltoall': 'all_to_all', 'broadcast': 'broadcast', 'barrier': 'barrier', 'gather': 'gather',
    'scatter': 'scatter', 'reduce': 'reduce', 'sendrecv': 'send_recv', 'send': 'send', 'recv': 'recv'
}[regexp_extract(
    replace(lower(split_part(text, '(', 1)), '_', ''),
    'reducescatter|allreduce|allgather|alltoall|broadcast|barrier|gather|scatter|reduce|sendrecv|send|recv'
)];

-- Some releases describe a collective only on the host, in the op around its launch.
CREATE TABLE collectives AS
WITH described AS (
    SELECT
        kernel.*,
        CASE
            WHEN kernel.rare_args ->> 'Collective name' IS NOT NULL THEN kernel.rare_args
            WHEN launch.start_ns <= record.start_ns + record.duration_ns THEN record.rare_args
        END AS args
    FROM (FROM launched_kernels WHERE communicates) AS kernel
    LEFT JOIN launches AS launch USING (connection_id)
    ASOF LEFT JOIN (FROM timed WHERE name = 'record_param_comms') AS record
        ON launch.thread_id = record.thread_id AND launch.start_ns >= record.start_ns
)
SELECT
    seq, name, stream_id, connection_id, start_ns, duration_ns,
    coalesce(
        known_collective(args ->> 'Collective name'),
        CASE WHEN regexp_matches(op_name, '^([nr]ccl:|c10d::)') THEN known_collective(op_name) END,
        known_collective(name),
        'collective'
    ) AS op_type,
    nullif(args ->> 'Process Group Name', '') AS group_name,
    args ->> 'Process Group Description' AS description,
    args ->> 'Process Group Ranks' AS listed_ranks,
    as_count(args ->> 'Group size') AS group_size,
    as_count(args ->> 'In msg nelems') AS element_count,
    coalesce(map {
        'Float': 'FP32', 'Half': 'FP16', 'BFloat16': 'BFP16', 'Double': 'FP64', 'Long': 'INT64',
        'Int': 'INT32', 'Short': 'INT16', 'Char': 'INT8', 'Byte': 'UINT8'
    }[args ->> 'dtype'], upper(args ->> 'dtype')) AS data_type
FROM described;

-- trace.py adds the table `group_keys`. A group has its own stream, which stands in for a missing
-- name. Ranks make their streams in one order, but need not give them the same ids.
CREATE VIEW communication_ops WITH (defer_binding) AS
SELECT
    collectives.*,
    coalesce(group_hash, 'stream ' || dense_rank() OVER (PARTITION BY group_hash ORDER BY stream_id))
        AS group_hash
FROM collectives
LEFT JOIN group_keys USING (group_name)
ORDER BY seq
