-- One row per timeline, with its peers and the work that is the rank's own.
-- A kernel that communicates takes longest on the ranks that wait, and the experts' work is set by
-- the router, so neither says how fast a rank is. Unmarked captures may differ in length.
CREATE TABLE _rank_loads AS
WITH expert_times AS (
    SELECT capture, step AS own_step, sum(duration_ns) AS expert_ns FROM _expert_kernels GROUP BY ALL
),

-- Work from before the capture may keep the device busy at the start of a step.
strays AS (
    SELECT timeline, sum(end_ns - greatest(start_ns, zero_ns + begin_ns)) AS stray_ns
    FROM (SELECT capture, start_ns, end_ns FROM kernel_details WHERE step IS NULL) AS kernel
    ASOF JOIN (SELECT *, zero_ns + begin_ns AS from_ns FROM _rank_steps WHERE has_kernels) AS own
        ON kernel.capture = own.capture AND end_ns > from_ns
    WHERE end_ns < zero_ns + finish_ns
    GROUP BY timeline
),

loads AS (
    SELECT
        _rank_steps.* REPLACE (idle_ns - coalesce(stray_ns, 0) AS idle_ns), stage,
        coalesce(stray_ns, 0)::BIGINT AS stray_ns,
        if(coalesce(host_id, host) IS NULL, 0, _text_hash(coalesce(host_id, host))) AS host,
        coalesce(slowdown, 1) AS slowdown,
        computing_ns - fused_ns - coalesce(expert_ns, 0) AS own_ns
    FROM _rank_steps
    JOIN (SELECT capture, host, host_id FROM captures) USING (capture)
    JOIN (SELECT capture, stage FROM _stages) USING (capture)
    LEFT JOIN strays USING (timeline)
    LEFT JOIN expert_times USING (capture, own_step)
    LEFT JOIN _stage_speeds USING (run, stage)
)

SELECT
    timeline, run, step, rank, stage, host, slowdown, has_kernels, nodes, is_tied,
    is_chained, common_zero_ns, begin_ns, finish_ns, observed_ns, unrecorded_ns, stray_ns,
    coalesce(nullif(observed_ns, 0), step_ns, 0) AS step_ns,
    coalesce(computing_ns > 0 AND idle_ns IS NOT NULL, false) AS has_figures,
    if(step = -1 AND has_kernels, median(nodes) FILTER (has_kernels) OVER peers / nodes, 1) AS scale,
    coalesce(own_ns * scale, 0)::BIGINT AS work_ns,
    coalesce(unrecorded_ns + (idle_ns - unrecorded_ns) * scale, 0)::BIGINT AS idle_ns
FROM loads
WINDOW peers AS (PARTITION BY run, step, stage)
