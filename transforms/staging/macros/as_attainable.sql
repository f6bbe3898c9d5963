-- A clause for a rule's evidence on what good kernels would take; empty if that is unknown.
CREATE MACRO as_attainable(total_ns, excess_ns) AS coalesce(' instead of ' || as_ms(total_ns - excess_ns), '')
