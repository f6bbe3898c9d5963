-- One row per execution that has hardware counters: which row of _kernel_counters is its own.
-- The repeats of one key pair up in order if there are equally many on both sides. Otherwise only
-- the counters that carry a time find their execution.
CREATE TABLE _counter_pairs AS
WITH counted AS NOT MATERIALIZED (
    SELECT capture, rowid AS execution, counter_key, kernel_seq, start_ns, end_ns
    FROM _executions
    WHERE counter_key IS NOT NULL AND start_ns IS NOT NULL
),

repeated AS MATERIALIZED (
    (SELECT capture, counter_key FROM counted GROUP BY ALL HAVING count(*) > 1)
    UNION
    (SELECT capture, counter_key FROM _kernel_counters GROUP BY ALL HAVING count(*) > 1)
),

repeated_kernels AS (
    SELECT
        *,
        row_number() OVER (PARTITION BY capture, counter_key ORDER BY start_ns, kernel_seq) AS occurrence,
        count(*) OVER (PARTITION BY capture, counter_key) AS occurrences
    FROM counted
    SEMI JOIN repeated USING (capture, counter_key)
),

repeated_counters AS (
    SELECT
        capture, seq, counter_key, time_ns,
        row_number() OVER (PARTITION BY capture, counter_key ORDER BY seq) AS occurrence,
        count(*) OVER (PARTITION BY capture, counter_key) AS occurrences
    FROM _kernel_counters
    SEMI JOIN repeated USING (capture, counter_key)
)

SELECT execution, seq AS counter_seq
FROM (FROM counted ANTI JOIN repeated USING (capture, counter_key))
JOIN _kernel_counters USING (capture, counter_key)

UNION ALL

SELECT execution, seq
FROM repeated_kernels
JOIN repeated_counters USING (capture, counter_key, occurrence, occurrences)

UNION ALL

SELECT execution, min(seq)
FROM (FROM repeated_counters WHERE time_ns IS NOT NULL) AS timed
ASOF JOIN repeated_kernels AS kernel
    ON timed.capture = kernel.capture AND timed.counter_key = kernel.counter_key
    AND time_ns >= start_ns
WHERE timed.occurrences != kernel.occurrences AND time_ns <= end_ns
GROUP BY ALL
