"""The description of a training job to simulate."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from .workload import OP_TYPES

CounterGroup = Literal["PipeUtilization", "ArithmeticUtilization"]


@dataclass(frozen=True, kw_only=True)
class Cluster:
    """A data-parallel, optionally pipelined, transformer job. It is healthy by default.

    Ranks fill hosts and pipeline stages in order: with 8 ranks and 2 stages, ranks 0 to 3 are the
    first stage, and rank 0 sends its activations to rank 4. A factor multiplies a duration.
    """

    ranks: int = 4
    steps: int = 3
    first_step: int = 10
    layers: int = 2  # transformer layers on each pipeline stage
    seed: int = 0
    noise: float = 0.02  # every duration varies by up to this share of itself
    ranks_per_host: int = 8
    pipeline_stages: int = 1

    level: int = 1
    framework: Literal["pytorch", "mindspore"] = "pytorch"
    counters: CounterGroup | None = "PipeUtilization"
    start_ns: int = 1_767_225_600_000_000_000
    clock_skew_ns: int = 0  # each host's clock is ahead or behind by up to this much
    metadata: bool = True
    """Whether captures describe the parallel layout and the members of their groups."""
    step_marks: bool = True
    unprofiled: Collection[int] = ()
    """Ranks that take part but leave no capture."""

    slow_compute: Mapping[int, float] = field(default_factory=dict)
    """Factor on every kernel of a rank."""
    slow_host: Mapping[int, int] = field(default_factory=dict)
    """Extra nanoseconds that a rank spends in its data loader in every step."""
    slow_link: Mapping[tuple[int, int], float] = field(default_factory=dict)
    """Factor on transfers from one global rank to another, in that direction only."""
    slow_ops: Mapping[str, float] = field(default_factory=dict)
    """Factor on an op type, on all ranks."""
    stage_load: Sequence[float] = ()
    """Factor on the kernels of each pipeline stage."""

    def __post_init__(self) -> None:
        for name in ("ranks", "steps", "layers", "ranks_per_host", "pipeline_stages"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1, not {getattr(self, name)}")
        for name, choices in (
            ("level", (0, 1, 2)),
            ("framework", ("pytorch", "mindspore")),
            ("counters", ("PipeUtilization", "ArithmeticUtilization", None)),
        ):
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}")
        if not 0 <= self.noise < 1:
            raise ValueError(f"noise must be at least 0 and below 1, not {self.noise}")
        if self.ranks % self.pipeline_stages:
            raise ValueError(f"{self.ranks} ranks do not fill {self.pipeline_stages} equal stages")
        if self.stage_load and len(self.stage_load) != self.pipeline_stages:
            raise ValueError(f"stage_load needs {self.pipeline_stages} factors, one per stage")
        named_ranks = {*self.unprofiled, *self.slow_compute, *self.slow_host}.union(*self.slow_link)
        if absent := sorted(named_ranks - set(range(self.ranks))):
            raise ValueError(f"no such rank among {self.ranks}: {absent}")
        if unknown := sorted(set(self.slow_ops) - OP_TYPES):
            raise ValueError(f"slow_ops names {unknown}; the model has {sorted(OP_TYPES)}")

    @property
    def replicas(self) -> int:
        """The data-parallel size."""
        return self.ranks // self.pipeline_stages

    @property
    def micro_batches(self) -> int:
        """Forward and backward passes per step. A pipeline needs several to keep stages busy."""
        return 4 if self.pipeline_stages > 1 else 1

    @property
    def recorded_counters(self) -> CounterGroup | None:
        """The counter group in the captures: level 0 records none."""
        return self.counters if self.level else None

    def stage_of(self, rank: int) -> int:
        return rank // self.replicas

    def host_of(self, rank: int) -> int:
        return rank // self.ranks_per_host
