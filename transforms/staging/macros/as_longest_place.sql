-- An aggregate: where in the model the longest of some kernels is, for a rule's evidence.
CREATE MACRO as_longest_place(module, source_line, duration_ns) AS coalesce(
    ' (the longest' || nullif(as_place(
        arg_max_null(module, (duration_ns, module)), arg_max_null(source_line, (duration_ns, module))
    ), '') || ')',
    ''
)
