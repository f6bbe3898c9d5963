-- captures: one row per capture, failed ones included.
SELECT facts.*, run, start_ns, end_ns, steps, kernels
FROM _captures AS facts
JOIN _run_assignments USING (capture)
LEFT JOIN _extents USING (capture)
