-- What the replay calls a kernel or an op. An op's own name is numbered, so its type stands for it.
CREATE MACRO _node_name(kind, name, op_type) AS
    if(kind = 'compute', coalesce(name, op_type), coalesce(op_type, name))
