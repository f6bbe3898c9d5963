"""Which device tasks are no kernels. The patterns suit Python, polars and DuckDB alike."""

_CONTROL = (
    "PLACE.?HOLDER|EVENT|NOTIFY|WRITE.VALUE|SDMA|RDMA|ROCCE|UBDMA|ASYNCDMA|PCIE.DMA|MEMCPY|"
    "MEM_WAIT|MEM_WRITE|PROFILING|PROFILER|STREAM|LABEL|MODEL|CONDITION|END_SQE|CMO|MSTX"
)
CONTROL_TYPE = f"(?i)^({_CONTROL})"
"""The task types of events, synchronisation, copies and placeholders."""
CONTROL_NAME = f"^({_CONTROL})(_[A-Z]+)*$"
"""What such a task is called where its type is missing or says too little."""
