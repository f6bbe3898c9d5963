-- The class of a compute kernel. Level 0 records no op type, but a kernel's name ends in it.
CREATE MACRO _op_class(op_type, name) AS coalesce(
    _op_family(op_type), _op_family(regexp_extract(name, '[A-Za-z0-9]+$')), 'other'
)
