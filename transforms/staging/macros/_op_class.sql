-- The class of a compute kernel. Level 0 records no op type, but a kernel's name ends or begins with it.
CREATE MACRO _op_class(op_type, name) AS coalesce(
    _op_family(op_type),
    nullif(_op_family(regexp_extract(name, '[A-Za-z0-9]+$')), 'other'),
    _op_family(nullif(regexp_extract(name, '^[A-Z][A-Za-z0-9]*'), '')),
    'other'
)
