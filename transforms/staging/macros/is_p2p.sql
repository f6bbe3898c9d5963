-- Whether a communication op is point-to-point, by its name.
CREATE MACRO is_p2p(op_name) AS regexp_matches(op_name, '(?i)send|receive|recv')
