-- `send` or `receive` for an op that does only that; NULL for any other.
CREATE MACRO _p2p_direction(op_name) AS
    nullif(regexp_extract(lower(op_name), '^hcom_(send|receive)', 1), '')
