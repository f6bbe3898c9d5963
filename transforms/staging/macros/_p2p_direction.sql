-- `send` or `receive` for a type of op that does only that; NULL for any other.
CREATE MACRO _p2p_direction(op_type) AS CASE
    WHEN op_type = 'send' OR op_type ILIKE 'hcom_send%' THEN 'send'
    WHEN op_type = 'recv' OR op_type ILIKE 'hcom_receive%' THEN 'receive'
END
