-- The last digits of the group's hash in an op's name: 865 in hcom_allReduce__865_2_1, and in
-- hcom_allReduce_AicpuKernel_865_-1_1.
CREATE MACRO group_in_name(op_name) AS
    nullif(regexp_extract(op_name, '(?:_|Aicpu[Kk]ernel)_(\d+)_-?\d+', 1), '')
