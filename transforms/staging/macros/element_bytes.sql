-- The size in bytes of one element of a data type, as Ascend or PyTorch names it.
CREATE MACRO element_bytes(data_type) AS CASE
    WHEN data_type IN ('BOOL', 'bool', 'unsigned char', 'signed char') THEN 1
    WHEN data_type IN ('c10::Half', 'short int') THEN 2
    WHEN data_type IN ('FLOAT', 'DT_FLOAT', 'float', 'int') THEN 4
    WHEN data_type IN ('DOUBLE', 'DT_DOUBLE', 'double', 'long int', 'long') THEN 8
    ELSE try_cast(regexp_extract(data_type, '(8|16|32|64|128)', 1) AS INTEGER) // 8
END
