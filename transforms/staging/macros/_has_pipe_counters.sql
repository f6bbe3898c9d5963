-- Whether the rules on pipe counters judge this kernel.
CREATE MACRO _has_pipe_counters(kernel) AS kernel.aic_mac_ratio IS NOT NULL
