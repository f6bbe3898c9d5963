-- One row per run, in the order of history: how it was recorded, and what keeps it from being whole.
-- A run without times, such as one whose captures all failed, follows the runs that were loaded before it.
CREATE VIEW _run_setups AS
WITH recordings AS (
    SELECT
        run,
        count(*) FILTER (status = 'failed') AS failed,
        count(*) FILTER (status = 'partial') AS partial,
        array_to_string(list_sort(list_distinct(list(COLUMNS([
            'chip', 'level', 'counter_group', 'with_stack', 'with_modules', 'record_shapes', 'profile_memory',
            'tensor_parallel_size', 'pipeline_parallel_size', 'data_parallel_size', 'context_parallel_size',
            'expert_parallel_size'
        ])) FILTER (status != 'failed'))), '/')
    FROM captures
    GROUP BY run
),

described AS (
    SELECT run, string_agg(setting || '=' || value, '; ' ORDER BY setting) AS settings
    FROM (SELECT * EXCLUDE (failed, partial) FROM recordings) UNPIVOT (value FOR setting IN (COLUMNS(* EXCLUDE (run))))
    WHERE value != ''
    GROUP BY run
),

-- Ranks of different stages do different work, so with stages it matters which were profiled.
stages AS (
    SELECT run, '; stages=' || array_to_string(list_sort(list(DISTINCT stage)), '/') AS profiled_stages
    FROM stragglers
    WHERE profiled
    GROUP BY run
    HAVING max(stage) > 0
),

marks AS (
    SELECT run, max(step) = -1 AS is_unmarked FROM step_breakdown JOIN captures USING (capture) GROUP BY run
),

errors AS (
    SELECT run, min(message) AS error FROM problems JOIN captures USING (capture) WHERE severity = 'error' GROUP BY run
)

SELECT
    job, run,
    row_number() OVER (PARTITION BY job ORDER BY time_ns NULLS FIRST, run) AS position,
    CASE
        WHEN failed > 0 THEN format('{} failed to load', as_count(failed, 'capture'))
        WHEN partial > 0 THEN format('{} loaded only in part', as_count(partial, 'capture'))
        WHEN error IS NOT NULL THEN 'a capture of it has an error: ' || error
        WHEN coalesce(step_ns, 0) <= 0 THEN 'it has no complete step'
    END AS flaw,
    concat(
        format('ranks={} of {}', ranks_loaded, ranks_expected), '; ' || settings, profiled_stages,
        CASE WHEN is_unmarked THEN '; steps=unmarked' END
    ) AS setup
FROM (SELECT *, coalesce(start_ns, max(start_ns) OVER (PARTITION BY job ORDER BY run)) AS time_ns FROM runs)
JOIN recordings USING (run)
LEFT JOIN described USING (run)
LEFT JOIN stages USING (run)
LEFT JOIN marks USING (run)
LEFT JOIN errors USING (run)
