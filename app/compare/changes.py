"""The result of a comparison."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Side:
    job: str
    run: int
    ranks: int
    steps: int


@dataclass(frozen=True)
class Change:
    """Times are those of the mean step of a rank."""

    name: str
    base_ns: int
    new_ns: int
    change_ns: int
    noise_ns: int | None
    """The largest variation between ranks, steps or earlier runs; None if none is known."""
    beyond_noise: bool | None


@dataclass(frozen=True)
class OpChange(Change):
    kind: str
    task_type: str | None
    input_shapes: str | None
    input_data_types: str | None
    group: str | None
    status: str
    base_calls: float
    new_calls: float
    from_count_ns: int
    from_time_per_call_ns: int


@dataclass(frozen=True)
class MemoryChange:
    name: str  # `peak`, or what holds a part of it
    base_bytes: int
    new_bytes: int
    change_bytes: int


@dataclass(frozen=True)
class Comparison:
    base: Side
    new: Side
    warnings: list[str]
    change_percent: float
    step: Change
    parts: list[Change]
    op_types: list[OpChange]
    ops: list[OpChange]
    phase: str | None
    framework_ops: list[OpChange] = field(default_factory=list)
    modules: list[OpChange] = field(default_factory=list)
    host_calls: list[OpChange] = field(default_factory=list)
    memory: list[MemoryChange] = field(default_factory=list)
    phases: list[str] = field(default_factory=list)
    """Those that both runs have."""
    cannot_judge: list[str] = field(default_factory=list)
    """Why a small change would be no proof that NEW is as fast as BASE."""
