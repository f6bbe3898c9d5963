-- One row per run of the job, in order of time: the 60 nearest to the one reported.
WITH in_time AS (
    SELECT *, row_number() OVER (ORDER BY start_ns, run) AS position
    FROM runs
    WHERE job = getvariable('job')
),

reported AS (SELECT position AS own_position FROM in_time WHERE run = getvariable('run'))

SELECT in_time.*, strftime(make_timestamp_ns(start_ns), '%Y-%m-%d %H:%M') AS started
FROM in_time, reported
QUALIFY row_number() OVER (ORDER BY abs(position - own_position), position) <= 60
ORDER BY position
