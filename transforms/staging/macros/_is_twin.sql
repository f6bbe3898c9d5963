-- Whether a row is the kernel by which the vector cores run a communication op.
CREATE MACRO _is_twin(name, task_type) AS
    coalesce(ends_with(name, 'AivKernel') OR task_type = 'COMMUNICATION', false)
