-- What a piece of a communication op does: `transfer`, `wait`, or NULL for anything else.
CREATE MACRO _piece_activity(piece_type) AS CASE
    WHEN piece_type IN ('Memcpy', 'Reduce_Inline') THEN 'transfer'
    WHEN piece_type = 'Notify_Wait' THEN 'wait'
END
