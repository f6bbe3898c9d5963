-- One row per run of the job: the 60 nearest to the one reported.
SELECT *, strftime(make_timestamp_ns(start_ns), '%Y-%m-%d %H:%M') AS started
FROM runs
WHERE job = getvariable('job')
QUALIFY row_number() OVER (ORDER BY abs(run - getvariable('run')), run) <= 60
ORDER BY run
