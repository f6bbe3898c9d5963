"""Facts that both forms of a capture record alike."""

from collections.abc import Iterator
from functools import cache

from .cluster import Cluster, marks_steps
from .timeline import HostCall, MemoryBlock, RankTimeline
from .workload import Tensor

ALGORITHM = "MESH-RING"
STREAM_POINTER = 2
MEMORY_COMPONENTS = {"pytorch": ("PTA", "PTA+GE"), "mindspore": ("MindSpore", "MindSpore+GE")}
MODULE_IDS = {"HCCL": 3, "RUNTIME": 7, "APP": 33}

_LIBRARY_BYTES = {"HCCL": 400 * 2**20, "RUNTIME": 64 * 2**20}
_TORCH_TYPES = {"DT_BF16": "c10::BFloat16", "FLOAT": "float", "INT64": "long int", "BOOL": "bool"}


def memory_samples(timeline: RankTimeline) -> Iterator[tuple[int, dict[str, int]]]:
    """Yield an instant at the end of each step, with the bytes that each module has reserved."""
    peak = max((use.reserved for use in timeline.memory_use), default=0)  # from the first step on
    for step in timeline.steps:
        yield step.end_ns, {**_LIBRARY_BYTES, "APP": peak}


@cache
def framework_inputs(inputs: tuple[Tensor, ...]) -> tuple[str, str]:
    """Return the shapes and the types of an op's inputs as the framework spells them."""
    shapes = ";\r\n".join(",".join(map(str, tensor.shape)) for tensor in inputs)
    return shapes, ";\r\n".join(_TORCH_TYPES[tensor.data_type] for tensor in inputs)


def step_marks(cluster: Cluster, timeline: RankTimeline) -> list[HostCall]:
    """Return the framework events that mark the steps, if the job marks them."""
    return [
        HostCall(step.start_ns, step.end_ns, "op", f"ProfilerStep#{step.id}", timeline.pid)
        for step in timeline.steps
        if marks_steps(cluster, timeline.rank)
    ]


def block_times(block: MemoryBlock) -> tuple[int | None, ...]:
    """Return allocation, release and active release, then the two lifetimes."""
    allocated_ns = block.allocation.at_ns
    if block.release is None:
        return allocated_ns, None, None, None, None
    released_ns = block.release.at_ns
    lifetime_ns = released_ns - allocated_ns
    return allocated_ns, released_ns, released_ns, lifetime_ns, lifetime_ns


def block_totals(block: MemoryBlock) -> Iterator[int | None]:
    """Yield the bytes allocated, reserved and active at its allocation, then at its release."""
    for use in (block.allocation, block.release):
        yield from (use.allocated, use.reserved, use.allocated) if use else (None, None, None)


def microseconds(nanoseconds: int) -> str:
    """Spell a time exactly: an epoch instant does not fit a double."""
    sign, size = "-" * (nanoseconds < 0), abs(nanoseconds)
    return f"{sign}{size // 1000}.{size % 1000:03}"
