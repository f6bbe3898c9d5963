-- A duration with a fraction that decides between equal ones. Comparing the texts would be slower.
CREATE MACRO _untied(duration_ns, module, source_line) AS
    duration_ns + hash(module, source_line) % 1_000_000 / 1e6
