"""The vendor's names and codes: for groups, steps, kinds of task and missing values."""

import re
from functools import lru_cache

from rankhouse.sources.io.missing import MISSING_TEXT

NO_ID = 4294967295
NO_STEP = -1
NO_NAME = (*MISSING_TEXT, "INVALID_TYPE", "RESERVED")
COMMUNICATION_TYPES = ("HCCL", "COMMUNICATION")
ON_NODE_LINKS = ("HCCS", "HCCS_SW", "PCIE", "SIO")

# These patterns suit Python, polars and DuckDB alike.
# AI CPU kernels that only drive a collective, such as allreduceAicpuKernel.
SCHEDULE_KERNEL = r"AicpuKernel$"
_CONTROL = (
    "PLACE.?HOLDER|EVENT|NOTIFY|WRITE.VALUE|SDMA|RDMA|ROCCE|UBDMA|ASYNCDMA|PCIE.DMA|MEMCPY|"
    "MEM_WAIT|MEM_WRITE|PROFILING|PROFILER|STREAM|LABEL|MODEL|CONDITION|END_SQE|CMO|MSTX"
)
# Tasks that are no kernels: events, synchronisation, copies and placeholders. They are known by
# their type, or by their name where the type is missing or says too little.
CONTROL_TYPE = f"(?i)^({_CONTROL})"
CONTROL_NAME = f"^({_CONTROL})(_[A-Z]+)*$"


@lru_cache(maxsize=4096)
def group_hash(group_name: str) -> str:
    """Return the id under which the vendor's analysis files know a communication group."""
    if group_name.isascii() and group_name.isdigit():
        return group_name  # the profiler stores the hash itself when it never saw the name
    high = low = 0
    for code in map(ord, group_name):
        high = (29 * high + code) % 2**32
        low = (131 * low + code) % 2**32
    return str(high * 2**32 + low)


def step_number(label: str | None) -> int:
    """Read `50` or `step50`. A label with no number stands for a capture without step marks."""
    number = re.search(r"-?\d{1,18}", label or "")
    return max(int(number[0]), NO_STEP) if number else NO_STEP


def api_level(level: str) -> str:
    """Releases before CANN 8.1 call the communication level `hccl`."""
    level = level.lower()
    return "communication" if level == "hccl" else level
