-- Shapes as lists of sizes: '32,64;;8' becomes [[32, 64], [], [8]].
CREATE MACRO parse_shapes(shapes) AS [
    [try_cast(size AS BIGINT) FOR size IN string_split(shape, ',') IF size != '']
    FOR shape IN string_split(shapes, ';')
]
