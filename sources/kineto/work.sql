-- Steps, calls and device work. Each view's columns are named as its base table names them.
-- trace.py makes the view `timed`: the events of the host and of one device, in epoch time.

CREATE VIEW step_marks AS
SELECT
    name[14:]::BIGINT AS step,
    min(start_ns) AS start_ns,
    max(start_ns + duration_ns) - min(start_ns) AS duration_ns
FROM timed
WHERE kind IN ('op', 'annotation') AND regexp_full_match(name, 'ProfilerStep#[0-9]{1,18}')
GROUP BY step;

CREATE VIEW host_calls AS SELECT *, kind AS level FROM timed WHERE kind IN ('runtime', 'driver');

CREATE VIEW ops AS
SELECT
    *,
    replace(translate(replace(input_dims, '],[', ';'), '[]', ''), ' ', '') AS input_shapes,
    translate(replace(input_types, '","', ';'), '[]"', '') AS input_data_types
FROM timed
WHERE kind IN ('op', 'annotation');

CREATE TABLE launches AS
SELECT connection_id, unnest(arg_min({event_id: event_id, thread_id: thread_id,
    start_ns: start_ns, external_id: external_id}, (start_ns, event_id)))
FROM host_calls
SEMI JOIN (FROM timed WHERE is_task) USING (connection_id)
GROUP BY connection_id;

-- The innermost op around each launch and allocation. A thread's ops nest, so that is the last one
-- to have begun at the same depth. Many releases write external ids that lead nowhere.
CREATE TABLE callers AS
WITH calls AS (
    FROM ops WHERE duration_ns > 0 AND NOT starts_with(name, 'ProfilerStep#')
),
edges AS (
    SELECT thread_id, start_ns + duration_ns AS time_ns, 0 AS turn, 0 AS length_ns, event_id, -1 AS change FROM calls
    UNION ALL SELECT thread_id, start_ns, 1, duration_ns, event_id, 1 FROM calls
    UNION ALL SELECT thread_id, start_ns, 2, 0, event_id, 0 FROM launches
    UNION ALL SELECT thread_id, start_ns, 2, 0, event_id, 0 FROM timed WHERE kind = 'memory'
),
nested AS (
    SELECT
        thread_id, event_id, change,
        row_number() OVER in_order AS place,
        (sum(change) OVER in_order)::BIGINT AS depth
    FROM edges
    WINDOW in_order AS (
        PARTITION BY thread_id ORDER BY time_ns, turn, -length_ns, event_id ROWS UNBOUNDED PRECEDING
    )
    QUALIFY change >= 0 AND depth > 0
)
SELECT point.event_id, op.event_id AS link_id
FROM (FROM nested WHERE change = 0) AS point
ASOF JOIN (FROM nested WHERE change = 1) AS op
    ON point.thread_id = op.thread_id AND point.depth = op.depth AND point.place > op.place;

-- Some releases number the threads of launches differently from those of ops.
CREATE TABLE framework_links AS
SELECT link_id, connection_id FROM launches JOIN callers USING (event_id)
UNION ALL
SELECT arg_max(op.event_id, (op.start_ns, -op.duration_ns)), launch.connection_id
FROM (FROM launches ANTI JOIN callers USING (event_id)) AS launch
JOIN ops AS op USING (external_id)
WHERE launch.start_ns BETWEEN op.start_ns AND op.start_ns + op.duration_ns
    AND NOT starts_with(op.name, 'ProfilerStep#')
GROUP BY launch.connection_id
ORDER BY ALL;

CREATE TABLE stacks AS
SELECT call_stack, min(event_id) AS call_stack_id FROM timed WHERE call_stack IS NOT NULL GROUP BY ALL;

CREATE VIEW call_stacks AS
SELECT call_stack_id, generate_subscripts(frames, 1) - 1 AS depth, unnest(frames) AS frame
FROM (SELECT call_stack_id, string_split(rtrim(call_stack, ';'), ';') AS frames FROM stacks)
ORDER BY ALL;

CREATE VIEW framework_calls AS
SELECT
    if(kind = 'python', 'trace', 'op') AS kind,
    name, start_ns, duration_ns, thread_id, link_id, sequence_number, input_shapes, input_data_types,
    call_stack_id
FROM (FROM ops UNION ALL BY NAME FROM timed WHERE kind = 'python')
LEFT JOIN (SELECT DISTINCT link_id FROM framework_links) ON link_id = event_id
LEFT JOIN stacks USING (call_stack);

CREATE VIEW tasks AS
SELECT
    event_id AS seq, event_id AS task_key, stream_id, connection_id, start_ns, duration_ns,
    name AS kernel_name, kind AS host_type, kind AS device_type
FROM timed
WHERE is_task;

-- One launch of a graph starts many kernels, and the op around it says nothing of any one.
CREATE VIEW launched_kernels AS
SELECT
    kernel.event_id AS seq, kernel.name, kernel.stream_id, kernel.connection_id, kernel.start_ns,
    kernel.duration_ns, kernel.rare_args,
    is_collective_name(kernel.name) AS communicates,
    op.name AS op_name,
    op.kind = 'op' AND graph.connection_id IS NULL AS is_of_op,
    op.input_shapes, op.input_data_types
FROM (FROM timed WHERE kind = 'KERNEL') AS kernel
LEFT JOIN framework_links USING (connection_id)
LEFT JOIN (FROM ops SEMI JOIN framework_links ON event_id = link_id) AS op ON op.event_id = link_id
LEFT JOIN (SELECT DISTINCT connection_id FROM host_calls WHERE contains(name, 'GraphLaunch')) AS graph
    ON graph.connection_id = kernel.connection_id;

-- A kernel's op type is the op that launched it, or else its own name without template arguments.
CREATE VIEW kernels AS
SELECT
    seq, seq AS task_key, name,
    'compute' AS kind,
    'KERNEL' AS task_type,
    if(is_of_op, op_name, regexp_extract(
        regexp_replace(name, '^void |at::native::|\(anonymous namespace\)::', '', 'g'), '^.[^<(]*'
    )) AS op_type,
    if(is_of_op, input_shapes, NULL) AS input_shapes,
    if(is_of_op, input_data_types, NULL) AS input_data_types
FROM launched_kernels
WHERE NOT communicates
ORDER BY seq
