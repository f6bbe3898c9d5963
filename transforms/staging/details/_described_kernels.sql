-- _kernels without the labels, and with the number that stands for each row's texts.
CREATE VIEW _described_kernels AS
SELECT kernel.*, description, is_twin
FROM _kernels AS kernel
JOIN _distinct_kernels AS known
    ON kernel.capture = known.capture AND kernel.kind = known.kind
    AND kernel.name IS NOT DISTINCT FROM known.name
    AND kernel.op_type IS NOT DISTINCT FROM known.op_type
    AND kernel.task_type IS NOT DISTINCT FROM known.task_type
    AND kernel.op_state IS NOT DISTINCT FROM known.op_state
    AND kernel.hf32_eligible IS NOT DISTINCT FROM known.hf32_eligible
    AND kernel.block_dim IS NOT DISTINCT FROM known.block_dim
    AND kernel.mix_block_dim IS NOT DISTINCT FROM known.mix_block_dim
    AND kernel.input_shapes IS NOT DISTINCT FROM known.input_shapes
    AND kernel.input_data_types IS NOT DISTINCT FROM known.input_data_types
    AND kernel.input_formats IS NOT DISTINCT FROM known.input_formats
    AND kernel.output_shapes IS NOT DISTINCT FROM known.output_shapes
    AND kernel.output_data_types IS NOT DISTINCT FROM known.output_data_types
    AND kernel.output_formats IS NOT DISTINCT FROM known.output_formats
