-- Whether kernels take over a quarter longer than good ones would, or nothing shows how long those take.
CREATE MACRO _is_far_off(total_ns, excess_ns) AS coalesce(5 * excess_ns > total_ns, true)
