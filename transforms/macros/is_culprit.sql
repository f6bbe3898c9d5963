-- Whether a cause in `stragglers` blames the rank itself, and not its stage or a rank before it.
CREATE MACRO is_culprit(cause) AS
    is_machine_fault(cause) OR coalesce(cause IN ('not_profiled', 'failed_to_load', 'unexplained'), false)
