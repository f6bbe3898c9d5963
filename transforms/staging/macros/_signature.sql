-- A hash of all that a kernel's FLOPs and bytes depend on.
CREATE MACRO _signature(kernel) AS hash(
    kernel.capture, kernel.op_type, kernel.input_shapes, kernel.input_data_types, kernel.input_formats,
    kernel.output_shapes, kernel.output_data_types, kernel.output_formats
)
