-- One row per rank with data-pipeline files, worst first.
SELECT
    *,
    list_filter([
        if(data_process = 'warning', 'data processing', NULL),
        if('warning' IN (tdt, device_queue_op), 'the channel to the device', NULL),
        if(get_next = 'warning', 'the fetch on the device', NULL),
        if(fpbp = 'warning', 'the forward and backward pass', NULL)
    ], lambda stage: stage IS NOT NULL) AS blamed
FROM of_run('data_queue_summary')
ORDER BY len(blamed) DESC, queue_empty / nullif(queue_batches, 0) DESC NULLS LAST, rank
