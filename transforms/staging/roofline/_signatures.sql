-- One row per distinct op type and tensors of a capture's kernels, with the shapes as lists.
CREATE TABLE _signatures AS
SELECT
    *,
    _op_family(op_type) AS family,
    parse_shapes(input_shapes) AS inputs,
    parse_shapes(output_shapes) AS outputs,
    string_split(input_data_types, ';') AS input_types,
    string_split(input_formats, ';') AS formats
FROM (
    SELECT DISTINCT
        signature, capture, op_type, input_shapes, input_data_types, input_formats,
        output_shapes, output_data_types, output_formats
    FROM _distinct_kernels
    WHERE input_shapes IS NOT NULL AND kind = 'compute'
)
