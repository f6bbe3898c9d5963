-- A sentence for a rule's evidence on how long the device idled; empty if that is unknown.
CREATE MACRO as_idle_clause(idle_ns) AS
    coalesce(' The device idled ' || as_ms(idle_ns) || ' meanwhile.', '')
