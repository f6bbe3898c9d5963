-- The size in bytes of one element of a data type.
CREATE MACRO element_bytes(data_type) AS CASE
    WHEN data_type IN ('BOOL') THEN 1
    WHEN data_type IN ('FLOAT', 'DT_FLOAT') THEN 4
    WHEN data_type IN ('DOUBLE', 'DT_DOUBLE') THEN 8
    ELSE try_cast(regexp_extract(data_type, '(8|16|32|64|128)', 1) AS INTEGER) // 8
END
