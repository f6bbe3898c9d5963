-- A hash of all that describes a kernel, which stands in for those texts in joins and sorts.
CREATE MACRO _description(kernel) AS hash(
    _signature(kernel), kernel.kind, kernel.name, kernel.task_type, kernel.op_state, kernel.hf32_eligible,
    kernel.block_dim, kernel.mix_block_dim
)
