-- The bytes of all the tensors in one list of shapes.
CREATE MACRO _tensor_bytes(shapes, data_types) AS list_sum([
    elements(pair[1]) * if(regexp_matches(pair[2], '(INT|FLOAT)4'), 0.5, element_bytes(pair[2]))
    FOR pair IN list_zip(shapes, string_split(data_types, ';')) IF len(pair[1]) > 0
])
