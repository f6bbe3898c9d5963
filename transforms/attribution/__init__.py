"""Find where in the model's code the host was when it launched a kernel or allocated a block.

The functions here take the rows of `_host_events` of one capture.
"""
