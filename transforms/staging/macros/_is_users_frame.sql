-- Whether a Python frame lies outside the framework's own packages and Python's.
CREATE MACRO _is_users_frame(frame) AS regexp_matches(frame, '\.py\(\d+\)') AND NOT regexp_matches(
    frame,
    '(^|-packages/)(torch|torch_npu|mindspore|triton)/|/torch/(nn|autograd|optim|distributed|utils|cuda|_\w+)[/.]'
    '|/lib/python[0-9.]+/([^/]+\.py|(multiprocessing|concurrent|asyncio|importlib|collections)/)'
    '|^(multiprocessing/|concurrent/|asyncio/|(contextlib|threading|functools|runpy|typing)\.py)'
)
