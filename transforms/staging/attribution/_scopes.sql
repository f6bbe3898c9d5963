-- One row per name of a kernel or of its launch in which MindSpore put the op's scope, such as
-- `Gradients/Default/network-Net/dense-Dense/MatMul-op3`. The module lies between `Default/` and the op.
CREATE TABLE _scopes AS
SELECT
    name AS scoped_name,
    nullif(scoped_op[9 : -2 - len(split_part(scoped_op, '/', -1))], '') AS module,
    CASE
        WHEN contains(name, 'Gradients/') THEN 'backward'
        WHEN regexp_matches(module, '(^|/)optimizer-') THEN 'optimizer'
        WHEN module IS NOT NULL THEN 'forward'
    END AS direction
FROM (
    SELECT name, regexp_extract(name, 'Default/.+/[^/]+-op\d') AS scoped_op  -- a group would be far slower
    FROM (SELECT name FROM _call_kinds UNION SELECT name FROM _distinct_kernels)
    WHERE contains(name, 'Default/')
)
