-- The rank's own count of the op in its group: 2 in hcom_allReduce__865_2_1. NULL in a warm-up op.
CREATE MACRO _index_in_name(op_name) AS
    try_cast(regexp_extract(op_name, '_\d+_(\d+)_-?\d+$', 1) AS INTEGER)
