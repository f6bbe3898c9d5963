-- One row per capture, numbered from 0 in the order in which their rows are stored.
-- Sorting by this number is about twice as quick as by the id, which is text.
CREATE TABLE _capture_order AS
SELECT job, rank, capture, (row_number() OVER (ORDER BY job, rank, capture) - 1)::INTEGER AS capture_number
FROM _captures
