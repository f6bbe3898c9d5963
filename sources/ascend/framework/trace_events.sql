-- events: one row per slice, track name, sample or end of a flow to the device, in the file's order.
-- Values are taken as text and cast here, so that one odd value cannot fail the scan.
CREATE OR REPLACE MACRO within(value, most) AS CASE WHEN value BETWEEN 0 AND most THEN value END;
CREATE OR REPLACE MACRO as_count(text) AS within(try_cast(text AS BIGINT), 1::BIGINT << 56);
CREATE OR REPLACE MACRO as_id(text) AS nullif(as_count(text), 4294967295);
CREATE OR REPLACE MACRO as_text(text) AS
    CASE WHEN text NOT IN $no_name THEN text END;
CREATE OR REPLACE MACRO as_list(text) AS replace(replace(text, chr(13), ''), chr(10), '');

CREATE TABLE events AS
WITH numbered AS (
    SELECT row_number() OVER () AS event_id, *
    FROM read_json(
        $file,
        format = 'array',
        records = true,
        compression = 'uncompressed',
        hive_partitioning = false,
        maximum_object_size = $event_bytes,
        columns = {
            ph: 'VARCHAR', name: 'VARCHAR', cat: 'VARCHAR', pid: 'VARCHAR', tid: 'VARCHAR',
            id: 'VARCHAR', ts: 'JSON', dur: 'VARCHAR', args: 'JSON'
        }
    )
    WHERE ph IN ('X', 'M', 's', 'f', 'i', 'I')
        OR (ph = 'C' AND regexp_matches(name, '^(AI Core Freq|HBM |LLC |Mata Bw|L2 Buffer Bw)'))
),
extracted AS (
    SELECT
        * EXCLUDE (args, ts, dur),
        try_cast(ts ->> '$' AS DECIMAL(22, 3)) AS start_us,
        try_cast(dur AS DOUBLE) AS length_us,
        NOT starts_with(ts::VARCHAR, '"') AS ts_is_number,
        from_json(args, '{
            "name": "TEXT", "connection_id": "TEXT", "level": "TEXT", "Sequence number": "TEXT",
            "Input Dims": "TEXT", "Input type": "TEXT", "Task Type": "TEXT", "Physic Stream Id": "TEXT",
            "Stream Id": "TEXT", "Task Id": "TEXT", "Batch Id": "TEXT", "Subtask Id": "TEXT",
            "Model Id": "TEXT", "data_type": "TEXT", "alg_type": "TEXT", "count": "TEXT", "rank_size": "TEXT",
            "relay": "TEXT", "retry": "TEXT", "src rank": "TEXT", "dst rank": "TEXT", "size(Byte)": "TEXT",
            "transport type": "TEXT", "link type": "TEXT", "MHz": "TEXT", "event_type": "TEXT",
            "domain": "TEXT", "Iteration ID": "TEXT", "Call stack": "TEXT"
        }') AS arg,
        -- A struct cannot have two names that differ only in case.
        CASE WHEN contains(args, '"model id"') THEN args ->> 'model id' END AS older_model_id,
        CASE WHEN ph IN ('C', 'M') THEN json_extract_string(args, '$.*')[1] END AS value
    FROM numbered
    WHERE ph NOT IN ('s', 'f') OR cat = 'async_npu' OR ends_with(name, '_to_npu')
)
SELECT
    event_id,
    ph AS phase,
    name,
    cat AS category,
    pid,
    try_cast(tid AS BIGINT) AS tid,
    id AS flow_id,
    (within(start_us, 4_600_000_000_000_000) * 1000)::BIGINT AS start_ns,
    ts_is_number,
    CASE WHEN ph = 'X' THEN round(within(length_us, 7e13) * 1000)::BIGINT ELSE 0 END AS duration_ns,
    arg.name AS track_name,
    as_id(arg.connection_id) AS connection_id,
    arg.level AS level,
    as_id(arg."Sequence number") AS sequence_number,
    as_list(arg."Input Dims") AS input_shapes,
    as_list(arg."Input type") AS input_data_types,
    as_text(arg."Task Type") AS task_type,
    as_id(coalesce(arg."Physic Stream Id", arg."Stream Id")) AS stream_id,
    as_id(arg."Task Id") AS task_id,
    as_id(arg."Batch Id") AS batch_id,
    as_id(arg."Subtask Id") AS context_id,
    as_id(coalesce(arg."Model Id", older_model_id)) AS model_id,
    as_text(arg.data_type) AS data_type,
    as_text(arg.alg_type) AS algorithm,
    as_count(arg.count) AS element_count,
    as_id(arg.rank_size) AS group_size,
    try_cast(arg.relay AS BOOLEAN) AS relay,
    try_cast(arg.retry AS BOOLEAN) AS retry,
    as_id(arg."src rank") AS src_position,
    as_id(arg."dst rank") AS dst_position,
    as_count(arg."size(Byte)") AS size_bytes,
    as_text(arg."transport type") AS transport,
    as_text(arg."link type") AS link_type,
    as_count(arg."MHz") AS mhz,
    arg.event_type AS event_type,
    as_text(arg.domain) AS domain,
    as_id(arg."Iteration ID") AS iteration_id,
    nullif(as_list(arg."Call stack"), '') AS call_stack,
    value
FROM extracted
