-- title: Every kernel runs with dynamic shapes
-- needs: kernel_details.op_state
-- vendors: ascend
-- frameworks: pytorch
-- advice: If shapes vary from step to step, keep jit_compile=False so that none is compiled anew,
--   and pad inputs to a few sizes. If they never vary, graph mode can use static kernels.
SELECT capture, format('Of {}, none is static.', as_count(count(*), 'kernel')) AS evidence
FROM kernel_details
WHERE op_state IS NOT NULL
GROUP BY capture
HAVING NOT bool_or(op_state = 'static')
