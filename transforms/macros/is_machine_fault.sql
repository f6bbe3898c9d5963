-- Whether a cause in `stragglers` points at the rank's own device or host.
CREATE MACRO is_machine_fault(cause) AS coalesce(cause IN ('compute', 'host'), false)
