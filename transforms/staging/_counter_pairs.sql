-- One row per execution that has hardware counters: which row of _kernel_counters is its own.
-- The repeats of one key pair up in order if there are equally many on both sides. Otherwise only
-- the counters that carry a time find their execution.
-- As a view, its windows would share the memory with the joins of kernel_details, and exhaust it.
CREATE TABLE _counter_pairs AS
WITH counted_kernels AS (
    SELECT
        capture, kernel_id, counter_key, start_ns, end_ns,
        row_number() OVER (PARTITION BY capture, counter_key ORDER BY kernel_id) AS occurrence,
        count(*) OVER (PARTITION BY capture, counter_key) AS occurrences
    FROM _timeline
    WHERE counter_key IS NOT NULL
),

counter_rows AS (
    SELECT
        capture,
        seq AS counter_seq,
        counter_key, time_ns,
        row_number() OVER (PARTITION BY capture, counter_key ORDER BY seq) AS occurrence,
        count(*) OVER (PARTITION BY capture, counter_key) AS occurrences
    FROM _kernel_counters
)

SELECT capture, kernel_id, counter_seq
FROM counted_kernels
JOIN counter_rows USING (capture, counter_key, occurrence, occurrences)

UNION ALL

SELECT kernel.capture, kernel_id, min(counter_seq)
FROM (FROM counter_rows WHERE time_ns IS NOT NULL) AS timed
ASOF JOIN counted_kernels AS kernel
    ON timed.capture = kernel.capture AND timed.counter_key = kernel.counter_key
    AND time_ns >= start_ns
WHERE timed.occurrences != kernel.occurrences AND time_ns <= end_ns
GROUP BY ALL
