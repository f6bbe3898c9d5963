-- The shape of a paged attention's block table, (requests, blocks); NULL if it has none.
CREATE MACRO _block_table(shapes, data_types) AS [
    pair[1] FOR pair IN list_zip(parse_shapes(shapes), string_split(data_types, ';'))
    IF len(pair[1]) = 2 AND pair[2] IN ('INT32', 'int')
][1]
