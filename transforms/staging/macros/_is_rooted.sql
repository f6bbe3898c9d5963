-- Whether a collective goes from or to one member, so that its members need not end together.
CREATE MACRO _is_rooted(op_type) AS
    regexp_matches(op_type, '(?i)^(hcom_?|hccl)?(broadcast|reduce|gather|scatter)_*$')
