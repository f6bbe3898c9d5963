-- `capture` and `exposed_ns`: the part of the spans that no computing hid.
-- `device_spans` names a table or CTE with capture, start_ns and end_ns.
CREATE MACRO exposed_during(device_spans) AS TABLE
WITH _computing AS (
    SELECT capture, start_ns, end_ns FROM kernel_details WHERE kind = 'compute'
)

SELECT capture, outside_ns AS exposed_ns FROM time_outside(device_spans, '_computing')
