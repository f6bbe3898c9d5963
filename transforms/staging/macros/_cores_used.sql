-- `cube` or `vector`: the cores among which a kernel's blocks are shared out. NULL for any other.
-- In 2023 a vector kernel had the task type AI_CORE too, and only its counters tell.
CREATE MACRO _cores_used(task_type, cube_cycles, vector_cycles) AS CASE
    WHEN task_type = 'AI_VECTOR_CORE' THEN 'vector'
    WHEN task_type = 'AI_CORE' AND cube_cycles = 0 AND vector_cycles > 0 THEN 'vector'
    WHEN task_type IN ('AI_CORE', 'MIX_AIC') THEN 'cube'
END
