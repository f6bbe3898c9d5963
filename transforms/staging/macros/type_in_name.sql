-- The type in an op's name: hcom_allReduce_ in hcom_allReduce__865_2_1.
CREATE MACRO type_in_name(op_name) AS
    coalesce(nullif(regexp_extract(op_name, '^(.+_)_\d+_\d+', 1), ''), op_name)
