"""What happened on one rank. Instants are epoch nanoseconds on the clock of that rank's host."""

from dataclasses import dataclass, field
from functools import cache

from .hardware import NO_ID
from .workload import Tensor

FRAMEWORK_LEVELS = ("op", "queue")
AIV_KERNEL = "AivKernel"
MAIN_PLANE = 1
POINT_TO_POINT = ("hcom_batchSendRecv_", "hcom_send_", "hcom_receive_")


@dataclass(slots=True)
class Span:
    start_ns: int
    end_ns: int

    @property
    def duration_ns(self) -> int:
        return self.end_ns - self.start_ns


@dataclass(slots=True)
class Step(Span):
    """The host's side of one training step."""

    id: int


@dataclass(slots=True)
class HostCall(Span):
    """A framework event (level `op` or `queue`) or a CANN call (any other level)."""

    level: str
    name: str
    thread_id: int
    connection_id: int | None = None
    """A CANN call's own id; on a framework op, the id of the `launch` that it caused."""
    item: str | None = None  # what a `launch` launched
    inputs: tuple[Tensor, ...] = ()


@dataclass(slots=True)
class DeviceWork(Span):
    name: str
    step: int
    stream_id: int
    task_id: int
    connection_id: int
    model_id: int = field(default=NO_ID, kw_only=True)
    collective_id: int | None = field(default=None, kw_only=True)
    """Shared by the ops, or the kernels, that are one collective or one point-to-point pair.

    It is the truth against which to check a matching: no file holds it.
    """


@dataclass(slots=True)
class DeviceTask(DeviceWork):
    """A copy or an event: device work that is neither computing nor communication."""

    hardware_type: str


@dataclass(slots=True)
class Kernel(DeviceWork):
    op_type: str
    task_type: str
    block_dim: int
    mix_block_dim: int
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    flops: int  # cube operations, so 0 for a vector kernel. Attention is causal
    counters: dict[str, float]  # by their names in the database, times in nanoseconds

    @property
    def is_mix(self) -> bool:
        return self.task_type.startswith("MIX")


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    role: str
    ranks: tuple[int, ...]

    @property
    def hash(self) -> str:
        """The unsigned 64-bit number by which the vendor's summaries know the group."""
        return _hash(self.name)


@cache
def _hash(name: str) -> str:
    high = low = 0
    for character in name:
        high = (29 * high + ord(character)) % 2**32
        low = (131 * low + ord(character)) % 2**32
    return str(high << 32 | low)


@dataclass(slots=True)
class Piece(Span):
    """A part of a communication op. `src` and `dst` are positions in the group, not ranks."""

    kind: str
    plane: int
    src: int
    dst: int
    size: int = 0
    link: str | None = None  # `ON_CHIP`, `HCCS`, `HCCS_SW` or `ROCE`; None if nothing is sent
    rdma_type: str = "INVALID_TYPE"  # over `ROCE`: `RDMA_SEND_PAYLOAD` or `RDMA_SEND_NOTIFY`

    @property
    def transport(self) -> str:
        if self.kind == "Notify_Wait":
            return "LOCAL"
        return "RDMA" if self.link == "ROCE" else "SDMA"

    @property
    def hardware_type(self) -> str:
        if self.kind in ("Notify_Record", "RDMASend"):  # the latter only rings the NIC's doorbell
            return "Write Value"
        return "Notify Wait" if self.kind == "Notify_Wait" else "SDMA"

    @property
    def data_type(self) -> str:
        return "BFP16" if self.kind == "Reduce_Inline" else "INVALID_TYPE"


@dataclass(slots=True)
class CommunicationOp(DeviceWork):
    """One rank's part in a collective or a transfer, from its arrival to the common end."""

    op_type: str
    group: Group
    count: int  # elements of type BFP16
    last_arriver: int  # the global rank that came last
    wait_ns: int  # how much earlier this rank came
    pieces: list[Piece]

    @property
    def kind(self) -> str:
        return "p2p" if self.op_type in POINT_TO_POINT else "collective"

    @property
    def on_vector_cores(self) -> bool:
        """Whether one `AivKernel` did all of the op, so that it has no pieces."""
        return not self.pieces


@dataclass(slots=True)
class MemoryUse:
    """The allocator's totals in bytes, just after an allocation or a release."""

    at_ns: int
    allocated: int
    reserved: int


@dataclass(slots=True)
class MemoryBlock:
    name: str
    size: int
    allocation: MemoryUse
    release: MemoryUse | None = None


@dataclass(slots=True)
class RankTimeline(Span):
    """One rank over the whole profiling session, whatever the profiler's level lets it record."""

    rank: int
    device_id: int
    host: str
    pid: int
    stage: int
    profiled: bool
    clock_offset_ns: int  # subtract this from an instant to compare it with those of other hosts
    groups: list[Group] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    kernels: list[Kernel] = field(default_factory=list)
    communication_ops: list[CommunicationOp] = field(default_factory=list)
    other_tasks: list[DeviceTask] = field(default_factory=list)
    host_calls: list[HostCall] = field(default_factory=list)
    memory_blocks: list[MemoryBlock] = field(default_factory=list)
    memory_use: list[MemoryUse] = field(default_factory=list)
