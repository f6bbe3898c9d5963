-- A hash of all that a kernel's FLOPs and bytes depend on.
CREATE MACRO _signature(kernel) AS hash(
    _text_hash(kernel.capture), _text_hash(kernel.op_type),
    _text_hash(kernel.input_shapes), _text_hash(kernel.input_data_types), _text_hash(kernel.input_formats),
    _text_hash(kernel.output_shapes), _text_hash(kernel.output_data_types), _text_hash(kernel.output_formats)
)
