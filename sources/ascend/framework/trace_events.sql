-- events: one row per slice, flow end, track name or sample, in the file's order.
-- Values are taken as text and cast here, so that one odd value cannot fail the scan.
CREATE OR REPLACE MACRO within(value, most) AS CASE WHEN value BETWEEN 0 AND most THEN value END;
CREATE OR REPLACE MACRO as_count(text) AS within(try_cast(text AS BIGINT), 1::BIGINT << 56);
CREATE OR REPLACE MACRO as_id(text) AS nullif(as_count(text), 4294967295);
CREATE OR REPLACE MACRO as_text(text) AS
    CASE WHEN text NOT IN $no_name THEN text END;
CREATE OR REPLACE MACRO as_list(text) AS replace(replace(text, chr(13), ''), chr(10), '');
CREATE OR REPLACE MACRO instant_ns(us) AS
    (within(try_cast(us AS DECIMAL(22, 3)), 4_600_000_000_000_000) * 1000)::BIGINT;
CREATE OR REPLACE MACRO length_ns(us) AS
    round(within(try_cast(us AS DOUBLE), 7e13) * 1000)::BIGINT;

CREATE TABLE events AS
WITH extracted AS (
    SELECT
        row_number() OVER () AS event_id,
        * EXCLUDE (args, ts),
        ts ->> '$' AS ts,
        NOT starts_with(ts::VARCHAR, '"') AS ts_is_number,
        json_extract_string(args, [
            '/name', '/connection_id', '/level', '/Sequence number', '/Input Dims',
            '/Input type', '/Task Type', '/Physic Stream Id', '/Stream Id', '/Task Id',
            '/Batch Id', '/Subtask Id', '/Model Id', '/model id', '/data_type',
            '/alg_type', '/count', '/rank_size', '/relay', '/retry',
            '/src rank', '/dst rank', '/size(Byte)', '/transport type', '/link type',
            '/MHz', '/event_type', '/domain', '/Iteration ID', '/Call stack'
        ]) AS arg,
        CASE WHEN ph IN ('C', 'M') THEN json_extract_string(args, '$.*')[1] END AS value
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
)
SELECT
    event_id,
    ph AS phase,
    name,
    cat AS category,
    pid,
    try_cast(tid AS BIGINT) AS tid,
    id AS flow_id,
    instant_ns(ts) AS start_ns,
    ts_is_number,
    CASE WHEN ph = 'X' THEN length_ns(dur) ELSE 0 END AS duration_ns,
    arg[1] AS track_name,
    as_id(arg[2]) AS connection_id,
    arg[3] AS level,
    as_id(arg[4]) AS sequence_number,
    as_list(arg[5]) AS input_shapes,
    as_list(arg[6]) AS input_data_types,
    as_text(arg[7]) AS task_type,
    as_id(coalesce(arg[8], arg[9])) AS stream_id,
    as_id(arg[10]) AS task_id,
    as_id(arg[11]) AS batch_id,
    as_id(arg[12]) AS context_id,
    as_id(coalesce(arg[13], arg[14])) AS model_id,
    as_text(arg[15]) AS data_type,
    as_text(arg[16]) AS algorithm,
    as_count(arg[17]) AS element_count,
    as_id(arg[18]) AS group_size,
    try_cast(arg[19] AS BOOLEAN) AS relay,
    try_cast(arg[20] AS BOOLEAN) AS retry,
    as_id(arg[21]) AS src_position,
    as_id(arg[22]) AS dst_position,
    as_count(arg[23]) AS size_bytes,
    as_text(arg[24]) AS transport,
    as_text(arg[25]) AS link_type,
    as_count(arg[26]) AS mhz,
    arg[27] AS event_type,
    as_text(arg[28]) AS domain,
    as_id(arg[29]) AS iteration_id,
    nullif(as_list(arg[30]), '') AS call_stack,
    value
FROM extracted
