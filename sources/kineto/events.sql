-- events: one row per event that some table needs, in the file's order.
-- A decimal is parsed from the digits themselves, so no time passes through a double.
CREATE OR REPLACE MACRO as_count(text) AS
    CASE WHEN try_cast(text AS BIGINT) BETWEEN 0 AND 1::BIGINT << 56 THEN try_cast(text AS BIGINT) END;
CREATE OR REPLACE MACRO as_ns(us, most_us) AS
    CASE WHEN us BETWEEN 0 AND most_us THEN (us * 1000)::BIGINT END;

-- RCCL runs some collectives in the kernels of MSCCL.
CREATE OR REPLACE MACRO is_collective_name(name) AS regexp_matches(name, '^(void )?(n|r|ms)ccl');

CREATE TABLE events AS
WITH classified AS (
    SELECT
        *,
        CASE
            WHEN ph IN ('i', 'I') THEN if(name = '[memory]', 'memory', NULL)
            WHEN ph != 'X' THEN NULL
            WHEN cat IN ('cpu_op', 'Operator') THEN 'op'
            WHEN cat = 'user_annotation' THEN 'annotation'
            WHEN cat = 'python_function' THEN 'python'
            WHEN cat IN ('cuda_runtime', 'Runtime') THEN 'runtime'
            WHEN cat = 'cuda_driver' THEN 'driver'
            WHEN cat IN ('kernel', 'Kernel') THEN 'KERNEL'
            WHEN cat IN ('gpu_memcpy', 'Memcpy') THEN 'MEMCPY'
            WHEN cat IN ('gpu_memset', 'Memset') THEN 'MEMSET'
            WHEN cat = 'cuda_sync' THEN 'SYNC_WAIT'
        END AS kind
    FROM read_json(
        $file,
        format = 'array',
        records = true,
        compression = 'uncompressed',
        hive_partitioning = false,
        maximum_object_size = $event_bytes,
        columns = {
            ph: 'VARCHAR', cat: 'VARCHAR', name: 'VARCHAR', pid: 'VARCHAR', tid: 'VARCHAR',
            ts: 'DECIMAL(22, 3)', dur: 'DECIMAL(22, 3)', args: 'JSON'
        }
    )
    WHERE kind IS NOT NULL
),

-- Each kind pays only for the arguments that it has.
extracted AS (
    SELECT
        *,
        kind IN ('KERNEL', 'MEMCPY', 'MEMSET', 'SYNC_WAIT') AS is_task,
        CASE WHEN kind NOT IN ('python', 'memory') THEN json_extract_string(args, [
            '/External id', '/external id', '/correlation', '/device', '/stream',
            '/Input Dims', '/Input type', '/Sequence number', '/Call stack'
        ]) END AS arg,
        CASE WHEN kind = 'memory' OR name = 'record_param_comms' OR is_collective_name(name)
            THEN args
        END AS rare_args
    FROM classified
)

SELECT
    row_number() OVER () AS event_id,
    kind, is_task, name,
    try_cast(tid AS BIGINT) AS thread_id,
    as_ns(ts, 4_600_000_000_000_000) AS start_ns,
    if(kind = 'memory', 0, as_ns(dur, 70_000_000_000_000)) AS duration_ns,
    nullif(as_count(coalesce(arg[1], arg[2])), 0) AS external_id,
    as_count(arg[3]) AS connection_id,
    CASE WHEN is_task THEN as_count(coalesce(arg[4], pid)) END AS device,
    CASE WHEN is_task THEN as_count(coalesce(arg[5], tid)) END AS stream_id,
    arg[6] AS input_dims,
    arg[7] AS input_types,
    as_count(arg[8]) AS sequence_number,
    nullif(arg[9], '') AS call_stack,
    rare_args
FROM extracted
