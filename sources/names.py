"""The vendor's naming schemes for groups, steps and kernels."""

import re
from functools import lru_cache

# AI CPU kernels that only drive a collective, such as allreduceAicpuKernel.
SCHEDULE_KERNEL = r"AicpuKernel$"
COMMUNICATION_TYPES = ("HCCL", "COMMUNICATION")
NO_STEP = -1


@lru_cache(maxsize=4096)
def group_hash(group_name: str) -> str:
    """Give the id under which the vendor's analysis files know a communication group."""
    if group_name.isascii() and group_name.isdigit():
        return group_name  # the profiler stores the hash itself when it never saw the name
    high = low = 0
    for code in map(ord, group_name):
        high = (29 * high + code) % 2**32
        low = (131 * low + code) % 2**32
    return str(high * 2**32 + low)


def step_number(label: str | None) -> int:
    """Read `50` or `step50`. A label with no number stands for a capture without step marks."""
    number = re.search(r"\d{1,18}", label or "")
    return int(number[0]) if number else NO_STEP


def api_level(level: str) -> str:
    """Releases before CANN 8.1 call the communication level `hccl`."""
    level = level.lower()
    return "communication" if level == "hccl" else level
