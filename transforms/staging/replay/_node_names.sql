-- One row per name of a node. The replay knows a name only by its hash.
CREATE VIEW _node_names AS
SELECT _text_hash(name) AS label, name
FROM (SELECT DISTINCT _node_name(kind, name, op_type) AS name FROM kernel_details)
