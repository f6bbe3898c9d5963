-- The meaning of a trace's events. Each view's columns are named as its base table names them.
-- Names in braces are filled in by trace.py, which also adds the tables groups and api_levels.

CREATE TABLE processes AS
SELECT pid, max(track_name) AS process
FROM events
WHERE phase = 'M' AND name = 'process_name'
GROUP BY pid;

CREATE VIEW slices AS
SELECT events.*, process, tid AS thread_id
FROM events
JOIN processes USING (pid)
WHERE phase IN ('X', 'i', 'I') AND start_ns IS NOT NULL;

-- The host.

CREATE TABLE framework_events AS
SELECT
    event_id, pid, tid, thread_id, name, start_ns, duration_ns, connection_id, sequence_number,
    input_shapes, input_data_types, call_stack, event_type, domain,
    CASE
        WHEN category = 'GC' OR process = 'Python GC' THEN 'gc'
        WHEN category = 'mstx' OR event_type IS NOT NULL THEN 'mstx'
        WHEN category IN ('enqueue', 'dequeue') THEN 'queue'
        WHEN category = 'python_function' THEN 'trace'
        WHEN category = 'cpu_op' OR process IN ('Python', 'MindSpore') THEN 'op'
    END AS kind
FROM slices
WHERE process NOT IN ('Ascend Hardware', 'HCCL', 'Communication')
    AND (kind IS NOT NULL OR starts_with(name, 'ProfilerStep#'));

CREATE VIEW step_marks AS
SELECT
    regexp_extract(name, '[0-9]+')::BIGINT AS step,
    min(start_ns) AS start_ns,
    max(start_ns + duration_ns) - min(start_ns) AS duration_ns
FROM framework_events
WHERE regexp_full_match(name, 'ProfilerStep#[0-9]{{1,18}}')
GROUP BY step;

CREATE VIEW garbage_collections AS FROM framework_events WHERE kind = 'gc';

CREATE VIEW markers AS SELECT *, name AS message FROM framework_events WHERE kind = 'mstx';

CREATE VIEW host_calls AS
SELECT
    coalesce(
        api_levels.level,
        CASE regexp_extract(name, '^(\w+)@', 1)
            WHEN 'AscendCL' THEN 'acl'
            WHEN 'Hccl' THEN 'communication'
            ELSE nullif(lower(regexp_extract(name, '^(\w+)@', 1)), '')
        END
    ) AS level,
    regexp_replace(name, '^\w+@', '') AS name,
    start_ns, duration_ns, thread_id, connection_id
FROM slices
LEFT JOIN api_levels ON slices.level = api_levels.recorded
WHERE process = 'CANN' AND event_type IS NULL;

CREATE VIEW frequencies AS
SELECT DISTINCT start_ns AS time_ns, mhz
FROM events
WHERE phase = 'C' AND start_ns IS NOT NULL AND mhz IS NOT NULL
ORDER BY ALL;

-- The device.

-- A sample is named like `HBM 0/Read` or `LLC 1 Read/Hit Rate`. An MB is 2^20 bytes. A hit rate
-- is always called a percentage, but some releases write a share.
CREATE VIEW memory_bandwidth AS
WITH samples AS (
    SELECT
        name[:3] AS memory,
        try_cast(regexp_extract(name, '\d+') AS BIGINT) AS channel,
        lower(regexp_extract(name, 'Read|Write')) AS direction,
        start_ns AS time_ns,
        max(try_cast(value AS DOUBLE)) FILTER (name NOT LIKE '%Hit Rate') * 2 ** 20 / 1e9 AS gb_per_s,
        max(try_cast(value AS DOUBLE)) FILTER (name LIKE '%Hit Rate') AS hits
    FROM events
    WHERE phase = 'C' AND start_ns IS NOT NULL AND regexp_matches(name, '^(HBM|LLC) \d+.(Read|Write)')
    GROUP BY ALL
)
SELECT *, hits / if(max(hits) OVER () > 1, 100, 1) AS hit_rate FROM samples ORDER BY ALL;

CREATE VIEW soc_bandwidth_levels AS
SELECT
    start_ns AS time_ns,
    max(as_count(value)) FILTER (name = 'L2 Buffer Bw Level') AS l2_buffer_level,
    max(as_count(value)) FILTER (name = 'Mata Bw Level') AS mata_level
FROM events
WHERE phase = 'C' AND start_ns IS NOT NULL AND name LIKE '% Bw Level'
GROUP BY ALL
ORDER BY ALL;

-- In graph mode, a track beside the streams has bands for the parts of each iteration.
CREATE TABLE band_tracks AS
SELECT pid, tid, max(try_cast(regexp_extract(track_name, 'Model ID:\s*(\d+)', 1) AS BIGINT)) AS model
FROM events
WHERE (phase = 'M' AND name = 'thread_name' AND regexp_matches(track_name, '^(Step Trace|Model ID)'))
    OR (phase = 'X' AND category = 'Iteration Time')
GROUP BY ALL;

-- A task that is no kernel is named after the runtime's type for it, such as EVENT_RECORD.
CREATE TABLE tasks AS
WITH classified AS (
    SELECT
        *,
        coalesce(
            regexp_matches(task_type, '{control_type}')
            OR regexp_matches(name, '{control_name}')
            OR name = task_type,
            false
        ) AS is_control,
        coalesce(task_type IN {communication_types} OR name LIKE 'hcom\_%' ESCAPE '\', false)
            AND NOT regexp_matches(name, '{schedule_kernel}') AS is_communication
    FROM slices
    ANTI JOIN band_tracks USING (pid, tid)
    WHERE process = 'Ascend Hardware'
)
SELECT
    event_id, event_id AS task_key, pid, tid, name, task_type, start_ns, duration_ns,
    coalesce(stream_id, tid) AS stream_id, task_id, context_id, model_id, connection_id,
    NOT (is_control OR is_communication) AS is_kernel,
    CASE WHEN NOT is_control THEN as_text(name) END AS kernel_name,
    coalesce(CASE WHEN is_control THEN as_text(name) END, task_type, '{untyped}') AS host_type,
    coalesce(task_type, '{untyped}') AS device_type
FROM classified
ORDER BY event_id;

-- Some releases call every kernel AI_CORE, whichever core ran it. Then the type says nothing.
CREATE VIEW kernels AS
SELECT
    event_id AS seq,
    CASE WHEN regexp_matches(name, '{schedule_kernel}') THEN 'schedule' ELSE 'compute' END AS kind,
    kernel_name AS name,
    CASE task_type
        WHEN 'KERNEL_AICORE' THEN 'AI_CORE'
        WHEN 'KERNEL_AIVEC' THEN 'AI_VECTOR_CORE'
        WHEN 'KERNEL_AICPU' THEN 'AI_CPU'
        WHEN 'KERNEL_MIX_AIC' THEN 'MIX_AIC'
        WHEN 'KERNEL_MIX_AIV' THEN 'MIX_AIV'
        WHEN 'AI_CORE' THEN (SELECT max('AI_CORE') FROM tasks WHERE task_type = 'AI_VECTOR_CORE')
        ELSE task_type
    END AS task_type,
    model_id, stream_id, task_id, context_id, connection_id, start_ns, duration_ns
FROM tasks
WHERE is_kernel;

-- Work that names no model goes by the model that ran longest. Where much of the work lies outside
-- the iterations, they are not the job's steps.
CREATE VIEW iterations AS
WITH bands AS (
    SELECT
        as_id(model) AS model_id, iteration_id,
        min(start_ns) AS start_ns, max(start_ns + duration_ns) AS end_ns
    FROM slices
    JOIN band_tracks USING (pid, tid)
    WHERE category = 'Iteration Time' AND iteration_id IS NOT NULL
    GROUP BY ALL
),
main_model AS (
    SELECT model_id FROM bands GROUP BY ALL ORDER BY sum(end_ns - start_ns) DESC, model_id LIMIT 1
),
for_all_work AS (
    FROM bands WHERE model_id IS NOT NULL
    UNION ALL
    SELECT * REPLACE (NULL AS model_id) FROM bands WHERE model_id IS NOT DISTINCT FROM (FROM main_model)
),
coverage AS (
    SELECT sum(duration_ns) FILTER (kernels.start_ns < band.end_ns) / sum(duration_ns) AS share
    FROM kernels
    ASOF LEFT JOIN for_all_work AS band
        ON coalesce(kernels.model_id, -1) = coalesce(band.model_id, -1)
        AND kernels.start_ns >= band.start_ns
)
FROM for_all_work WHERE (FROM coverage) >= 0.9 ORDER BY ALL;

CREATE VIEW communication_slices AS FROM slices WHERE process IN ('HCCL', 'Communication');

CREATE TABLE communication_ops AS
SELECT
    event_id AS seq, event_id AS op_key, pid, tid, name, group_name, group_hash,
    model_id, connection_id, start_ns, duration_ns,
    algorithm, data_type, element_count, group_size, relay, retry
FROM communication_slices
JOIN groups USING (pid, tid)
ORDER BY event_id;

-- Without the ops, the vendor's Overlap Analysis still shows when the device communicated.
CREATE VIEW overlap_spans AS
SELECT name, start_ns, duration_ns
FROM slices
WHERE process = 'Overlap Analysis' AND name = 'Communication'
ORDER BY start_ns;

-- Without that too, the streams do: one that runs no kernels, but reduces data or signals other
-- devices, is a collective's. Its tasks follow each other within microseconds while an op lasts.
CREATE VIEW stream_spans AS
WITH streams AS (
    SELECT pid, tid FROM tasks
    GROUP BY ALL
    HAVING NOT bool_or(is_kernel) AND bool_or(regexp_matches(name, '(?i)^(reduce|rdma|notify|hcom_)'))
),
busy AS (
    SELECT
        start_ns,
        start_ns + duration_ns AS end_ns,
        coalesce(start_ns - max(end_ns) OVER earlier > 20_000, true) AS begins_span
    FROM tasks
    SEMI JOIN streams USING (pid, tid)
    WHERE name NOT ILIKE 'event%'
        AND EXISTS (FROM tasks WHERE regexp_matches(name, '(?i)^(reduce_async|rdma|hcom_)'))
    WINDOW earlier AS (ORDER BY start_ns, event_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
)
SELECT 'Communication' AS name, min(start_ns) AS start_ns, max(end_ns) - min(start_ns) AS duration_ns
FROM (SELECT *, count_if(begins_span) OVER (ORDER BY start_ns) AS span FROM busy)
GROUP BY span
ORDER BY start_ns;

-- The tracks of a group's planes follow the track of its ops. A piece belongs to the group's
-- latest op that has started, or, where rounding puts it a little early, to the next one.
CREATE VIEW communication_pieces AS
WITH planes AS (
    SELECT
        tracks.pid, tracks.tid,
        max(groups.tid) AS group_tid,
        max(try_cast(regexp_extract(track_name, 'Plane (\d+)', 1) AS BIGINT)) AS plane_id
    FROM events AS tracks
    LEFT JOIN groups ON groups.pid = tracks.pid AND groups.tid < tracks.tid
    WHERE phase = 'M' AND name = 'thread_name'
    GROUP BY ALL
),
pieces AS (
    SELECT
        event_id, pid, group_tid, as_id(plane_id) AS plane_id, name AS piece_type,
        src_position, dst_position, size_bytes, transport, link_type, start_ns, duration_ns
    FROM communication_slices
    ANTI JOIN groups USING (pid, tid)
    LEFT JOIN planes USING (pid, tid)
),
spans AS (
    SELECT pid, tid, op_key, start_ns, start_ns + duration_ns AS end_ns FROM communication_ops
)
SELECT
    pieces.*,
    CASE
        WHEN pieces.start_ns + coalesce(pieces.duration_ns, 0) <= started.end_ns + {slack_ns}
            THEN started.op_key
        WHEN pieces.start_ns <= about_to.end_ns THEN about_to.op_key
    END AS op_key
FROM pieces
ASOF LEFT JOIN spans AS started
    ON started.pid = pieces.pid AND started.tid = group_tid AND started.start_ns <= pieces.start_ns
ASOF LEFT JOIN spans AS about_to
    ON about_to.pid = pieces.pid AND about_to.tid = group_tid
    AND about_to.start_ns <= pieces.start_ns + {slack_ns}
ORDER BY event_id;

-- From the host to the device.

-- Each end of a flow has the track and the start of the event that it is attached to. A flow's id
-- is its kernel's start, which two kernels can share, so equal ids are paired in order.
CREATE TABLE framework_links AS
WITH ends AS (
    SELECT
        phase, flow_id, pid, tid, start_ns,
        row_number() OVER (PARTITION BY phase, flow_id ORDER BY event_id) AS turn
    FROM events
    WHERE phase IN ('s', 'f')
),
innermost_ops AS (
    SELECT pid, tid, start_ns, arg_min(event_id, (duration_ns, -event_id)) AS link_id
    FROM framework_events
    WHERE kind = 'op'
    GROUP BY ALL
),
launched AS (
    SELECT pid, tid, start_ns, arg_max(connection_id, duration_ns) AS connection_id
    FROM (
        SELECT pid, tid, start_ns, duration_ns, connection_id FROM tasks
        UNION ALL
        SELECT pid, tid, start_ns, duration_ns, connection_id FROM communication_ops
    )
    GROUP BY ALL
)
SELECT DISTINCT link_id, connection_id
FROM (FROM ends JOIN innermost_ops USING (pid, tid, start_ns) WHERE phase = 's') AS tails
JOIN (FROM ends JOIN launched USING (pid, tid, start_ns) WHERE phase = 'f') AS heads
    USING (flow_id, turn)
WHERE connection_id IS NOT NULL
ORDER BY ALL;

CREATE TABLE stacks AS
SELECT call_stack, min(event_id) AS call_stack_id FROM events WHERE call_stack IS NOT NULL GROUP BY ALL;

CREATE VIEW call_stacks AS
SELECT call_stack_id, generate_subscripts(frames, 1) - 1 AS depth, unnest(frames) AS frame
FROM (SELECT call_stack_id, string_split(rtrim(call_stack, ';'), ';') AS frames FROM stacks)
ORDER BY ALL;

CREATE VIEW framework_calls AS
SELECT
    kind, name, start_ns, duration_ns, thread_id, link_id,
    sequence_number, input_shapes, input_data_types, call_stack_id
FROM framework_events
LEFT JOIN stacks USING (call_stack)
LEFT JOIN (SELECT DISTINCT link_id FROM framework_links) ON link_id = event_id
WHERE kind IN ('op', 'queue', 'trace', 'mstx');
