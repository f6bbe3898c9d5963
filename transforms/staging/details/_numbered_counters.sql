-- _kernel_counters, with one number that identifies a row among those of all captures.
CREATE VIEW _numbered_counters AS
SELECT (capture_number::BIGINT << 40) + seq AS counters_id, counters.* EXCLUDE (job, rank, capture, seq, counter_key, time_ns)
FROM _kernel_counters AS counters
JOIN _capture_order USING (capture)
