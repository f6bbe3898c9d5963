-- The type in an op's name: hcom_allReduce_ in hcom_allReduce__865_2_1, and in
-- hcom_allReduce_AicpuKernel_865_-1_1.
CREATE MACRO type_in_name(op_name) AS regexp_replace(
    coalesce(nullif(regexp_extract(op_name, '^(.+(?:_|Aicpu[Kk]ernel))_\d+_-?\d+', 1), ''), op_name),
    '_?Aicpu[Kk]ernel$', '_'
)
