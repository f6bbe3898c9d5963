-- Whether a type of communication op is point-to-point. Its name cannot tell: NCCL runs an
-- all-to-all in a kernel named SendRecv.
CREATE MACRO is_p2p(op_type) AS regexp_matches(op_type, '(?i)send|receive|recv')
