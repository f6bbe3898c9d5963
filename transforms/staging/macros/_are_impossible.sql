-- Whether a kernel's counters cannot be true. Some chips add up two cores' time, so twice is allowed.
CREATE MACRO _are_impossible(counters, duration_ns) AS coalesce(
    greatest(counters.aic_total_time_ns, counters.aiv_total_time_ns) > 2 * duration_ns + 10_000
        OR counters.cube_utilization > 2,
    false
)
