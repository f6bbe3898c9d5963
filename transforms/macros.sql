-- Definitions that several transforms and rules share.

CREATE MACRO is_p2p(op_name) AS regexp_matches(op_name, '(?i)send|receive|recv');

-- hcom_allReduce__865_2_1 is of type hcom_allReduce_, in a group whose hash ends in 865.
CREATE MACRO type_in_name(op_name) AS
    coalesce(nullif(regexp_extract(op_name, '^(.+_)_\d+_\d+', 1), ''), op_name);
CREATE MACRO group_in_name(op_name) AS nullif(regexp_extract(op_name, '__(\d+)_\d+', 1), '');

CREATE MACRO is_matmul(op_type) AS
    regexp_matches(op_type, '^((Grouped|(Weight)?Quant)?(Batch)?Mat[Mm]ul|Gemm)(V\d+)?$');
CREATE MACRO is_attention(op_type) AS regexp_matches(op_type, '^FlashAttentionScore(Grad)?$');

-- '32,64;;8' becomes [[32, 64], [], [8]]: an absent input keeps its place.
CREATE MACRO parse_shapes(shapes) AS [
    [try_cast(size AS BIGINT) FOR size IN string_split(shape, ',') IF size != '']
    FOR shape IN string_split(shapes, ';')
];
CREATE MACRO elements(shape) AS list_product(shape);

CREATE MACRO element_bytes(data_type) AS CASE
    WHEN data_type IN ('BOOL') THEN 1
    WHEN data_type IN ('FLOAT', 'DT_FLOAT') THEN 4
    WHEN data_type IN ('DOUBLE', 'DT_DOUBLE') THEN 8
    ELSE try_cast(regexp_extract(data_type, '(8|16|32|64|128)', 1) AS INTEGER) // 8
END;

-- Orders versions as the vendor does: 8.0.RC3 comes before 8.0.0. NULL if it is no version.
CREATE MACRO version_key(version) AS CASE WHEN regexp_matches(version, '^\d{1,6}\.\d') THEN [
    try_cast(regexp_extract(version, '^(\d+)', 1) AS INTEGER),
    coalesce(try_cast(regexp_extract(version, '^\d+\.(\d+)', 1) AS INTEGER), 0),
    regexp_matches(version, '^\d+\.\d+($|\.\d)')::INTEGER,
    coalesce(try_cast(regexp_extract(version, '^\d+\.\d+\.\D*(\d+)', 1) AS INTEGER), 0)
] END;

-- For evidence that people read.
CREATE MACRO as_ms(ns) AS CASE
    WHEN abs(ns) < 1e5 THEN format('{:.3f} ms', ns / 1e6) ELSE format('{:,.1f} ms', ns / 1e6)
END;
CREATE MACRO as_percent(share) AS format('{:.1f}%', 100.0 * share::DOUBLE);

-- The p-quantile of a list in which `value` fills the places up to `last_place`, of `places`.
CREATE MACRO _quantile(p, value, last_place, places) AS
    min(value) FILTER (last_place > floor((places - 1) * p)) * (1 - any_value((places - 1) * p % 1))
    + min(value) FILTER (last_place > ceil((places - 1) * p)) * any_value((places - 1) * p % 1);

-- Statistics of the duration_ns in `source` by (run, category, name), with exact quartiles.
-- quantile_cont would hold a whole job's rows in memory. Counting equal values first, and
-- finding each quartile's place by a running count, can spill to disk.
CREATE MACRO duration_distribution(source) AS TABLE
WITH counted AS (
    SELECT run, category, name, duration_ns, count(*) AS times, min(rank) AS rank
    FROM query_table(source)
    WHERE duration_ns IS NOT NULL
    GROUP BY ALL
),

placed AS (
    SELECT
        *,
        sum(times) OVER (PARTITION BY run, category, name ORDER BY duration_ns)::BIGINT AS place
    FROM counted
),

totals AS (
    SELECT run, category, name, sum(times)::BIGINT AS calls, sum(times * duration_ns) AS total_ns
    FROM counted
    GROUP BY ALL
)

SELECT
    totals.*,
    total_ns / calls AS avg_ns,
    sqrt(sum(times * (duration_ns - total_ns / calls) ** 2) / nullif(calls - 1, 0)) AS stddev_ns,
    min(duration_ns) AS min_ns,
    _quantile(0.25::DOUBLE, duration_ns, place, calls) AS q1_ns,
    _quantile(0.5::DOUBLE, duration_ns, place, calls) AS median_ns,
    _quantile(0.75::DOUBLE, duration_ns, place, calls) AS q3_ns,
    max(duration_ns) AS max_ns,
    arg_min(rank, duration_ns) AS min_rank,
    arg_max(rank, duration_ns) AS max_rank
FROM placed
JOIN totals
    ON placed.run = totals.run
    AND placed.category IS NOT DISTINCT FROM totals.category
    AND placed.name IS NOT DISTINCT FROM totals.name
GROUP BY totals.run, totals.category, totals.name, calls, total_ns;

-- An aggregate: the five heaviest items as one text, in an order that ties cannot change.
CREATE MACRO top_items(item, weight) AS
    array_to_string(list(item ORDER BY weight DESC, item)[:5], '; ')
    || if(count(*) > 5, '; and ' || (count(*) - 5) || ' more', '');

-- By capture, the time that some row of `spans` covers and no row of `covers` does. Both have
-- capture, start_ns and end_ns. One sweep over their edges counts overlapping spans once.
CREATE MACRO time_outside(spans, covers) AS TABLE
WITH _edges AS (
    SELECT capture, unnest([start_ns, end_ns]) AS time_ns, unnest([1, -1]) AS opens, 0 AS hides
    FROM query_table(spans)
    WHERE end_ns >= start_ns
    UNION ALL
    SELECT capture, unnest([start_ns, end_ns]), 0, unnest([1, -1])
    FROM query_table(covers)
    SEMI JOIN (SELECT DISTINCT capture FROM query_table(spans)) USING (capture)
    WHERE end_ns > start_ns
),

_stretches AS (
    SELECT
        capture,
        sum(opens) OVER so_far > 0 AND sum(hides) OVER so_far = 0 AS counts,
        lead(time_ns) OVER so_far - time_ns AS length_ns
    FROM _edges
    WINDOW so_far AS (PARTITION BY capture ORDER BY time_ns ROWS UNBOUNDED PRECEDING)
)

SELECT capture, sum(if(counts, length_ns, 0))::BIGINT AS outside_ns FROM _stretches GROUP BY ALL;

-- What host events cost: the host may run ahead, so only the device's idle time during them.
-- A capture without kernels has no row, since nothing shows what its device did.
CREATE MACRO idle_during(events) AS TABLE
WITH _clipped AS (
    SELECT
        capture,
        greatest(event.start_ns, extent.start_ns) AS start_ns,
        least(event.end_ns, extent.end_ns) AS end_ns
    FROM query_table(events) AS event
    JOIN _extents AS extent USING (capture)
    WHERE extent.kernels > 0 AND event.end_ns >= event.start_ns
),

_busy AS (
    SELECT capture, start_ns, end_ns FROM kernel_details
)

SELECT capture, outside_ns AS idle_ns FROM time_outside('_clipped', '_busy');

-- What spans on the device cost: the part of them that no computing hid.
CREATE MACRO exposed_during(device_spans) AS TABLE
WITH _computing AS (
    SELECT capture, start_ns, end_ns FROM kernel_details WHERE kind = 'compute'
)

SELECT capture, outside_ns AS exposed_ns FROM time_outside(device_spans, '_computing');

CREATE MACRO as_idle_clause(idle_ns) AS
    coalesce(' The device idled ' || as_ms(idle_ns) || ' meanwhile.', '');

-- For calls that are known only by their total: how much of the steps the device idled.
CREATE MACRO idle_shares(apis) AS TABLE
SELECT
    capture,
    sum(step_ns) AS steps_ns,
    greatest(0, 1 - sum(computing_ns + exposed_communication_ns) / nullif(steps_ns, 0)) AS idle_share
FROM (SELECT DISTINCT capture FROM query_table(apis))
JOIN step_breakdown USING (capture)
GROUP BY capture;

CREATE MACRO as_count(n, noun) AS n || ' ' || noun || if(n = 1, '', 's');
