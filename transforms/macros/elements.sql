-- The number of elements in one shape from parse_shapes.
CREATE MACRO elements(shape) AS list_product(shape)
