-- One row: about how many events the run has.
SELECT
    (SELECT count(*) FROM of_run('kernel_details')) + (SELECT count(*) FROM of_run('idle_gaps'))
    + (SELECT count(*) FROM of_run('host_calls')) + (SELECT count(*) FROM of_run('framework_calls'))
    + (SELECT count(*) FROM of_run('memory_records')) + (SELECT count(*) FROM of_run('communication_ops'))
