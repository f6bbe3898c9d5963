-- captures: one row per capture, failed ones included.
-- The reader says whether it lost anything. A loss that shows only in SQL makes it partial too.
SELECT
    facts.* REPLACE (
        if(capture IN (SELECT capture FROM _doubts WHERE is_loss), 'partial', status) AS status
    ),
    run, start_ns, end_ns, steps, kernels
FROM _captures AS facts
JOIN _run_assignments USING (capture)
LEFT JOIN _extents USING (capture)
