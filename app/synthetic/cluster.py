"""The description of a training job to simulate."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from .model import Model, build_model
from .workload import HEADS

CounterGroup = Literal["PipeUtilization", "ArithmeticUtilization"]

_COUNTS = (
    "ranks steps layers ranks_per_host pipeline_stages pipeline_chunks micro_batches "
    "tensor_parallel expert_parallel"
)
_CHOICES = {
    "level": (0, 1, 2),
    "framework": ("pytorch", "mindspore"),
    "counters": ("PipeUtilization", "ArithmeticUtilization", None),
    "pipeline_schedule": ("gpipe", "1f1b"),
    "hccl_expansion": ("default", "aiv", "aicpu"),
}


@dataclass(frozen=True, kw_only=True)
class Cluster:
    """A transformer job, and how it is profiled. By default it is healthy and data-parallel.

    Ranks fill hosts and pipeline stages in order: with 8 ranks and 2 stages, ranks 0 to 3 are the
    first stage, and rank 0 sends its activations to rank 4. As in Megatron, consecutive ranks form
    a tensor-parallel group, and consecutive replicas an expert group.

    A factor multiplies a duration. Faults leave the noise as it was, so the same cluster without
    a fault shows exactly what the fault costs.

    The job:
        tensor_parallel: Ranks that share each layer, with two all-reduces in each of its passes.
        mc2: Those all-reduces happen inside `MatmulAllReduce` kernels.
        expert_parallel: Replicas that share the experts. Above 1, every layer has experts.
        dispatch_kernels: Tokens travel inside `MoeDistributeDispatchV2` and
            `MoeDistributeCombineV2` kernels, not in all-to-all ops.
        pipeline_schedule: "gpipe" runs all forward passes first. "1f1b" is Megatron's loop, which
            also ends with an all-reduce of the gradient norm over the `mp` group.
        pipeline_chunks: Model chunks on each stage. Above 1, 1F1B is interleaved.
        num_micro_batches: Micro-batches in a step. By default 4 in a pipeline, and otherwise 1.
        batch_p2p: Stages use `hcom_batchSendRecv`; otherwise `hcom_send` and `hcom_receive`.
        overlap_gradients: Gradients are reduced during the last backward pass, not after it.
        graph_mode: Kernels are launched once, when the model loads a minute before the capture.
            Each step then runs the whole graph with one call.
        end_spread_ns: The members of a collective end up to this far apart. Real ones are 16 to
            52 microseconds apart.

    How communication is recorded. None of these changes when a kernel or an op runs:
        hccl_expansion: With "aiv", a collective has a twin `AivKernel` row and no pieces. With
            "aicpu", op names hold `AicpuKernel`.
        switched_links: Pieces within a host say `HCCS_SW`.
        rdma_sends: Data crosses hosts in `RDMASend` pieces, as on a real cluster, not in `Memcpy`.
        own_op_indices: An op's name counts its own rank's ops, as on a real cluster, not those of
            the whole group. From three stages on, partners then have different names. This is
            always so with "1f1b", `late_start`, `last_step_cut` or `lost_rows`.

    Faults of the job, by rank:
        slow_launch: Factor on the host's time to launch an op. From about 30, the device waits.
        expert_load: Factor on the tokens that its experts compute, or one factor for each layer.
        fault_steps: The only steps in which its `slow_compute`, `slow_host`, `slow_launch` and
            `expert_load` apply. The first step has the number `first_step`.

    Faults of the capture, by rank:
        late_start: Steps by which its capture starts, and ends, late. It numbers its steps and
            its ops afresh. The job runs long enough for the latest capture.
        unmarked: Ranks that mark no step.
        last_step_cut: The share of its last step after which the profiler stopped.
        lost_rows: For each step, by its number in the capture, the share of it whose device rows
            are lost, counted from its start; 1 is all. The host's rows stay.
    """

    ranks: int = 4
    steps: int = 3
    first_step: int = 10
    layers: int = 2  # transformer layers on each pipeline stage
    seed: int = 0
    noise: float = 0.02  # every duration varies by up to this share of itself
    ranks_per_host: int = 8
    pipeline_stages: int = 1
    pipeline_schedule: Literal["gpipe", "1f1b"] = "gpipe"
    pipeline_chunks: int = 1
    num_micro_batches: int | None = None
    batch_p2p: bool = True
    tensor_parallel: int = 1
    mc2: bool = False
    expert_parallel: int = 1
    dispatch_kernels: bool = False
    overlap_gradients: bool = True
    graph_mode: bool = False
    end_spread_ns: int = 0

    hccl_expansion: Literal["default", "aiv", "aicpu"] = "default"
    switched_links: bool = False
    rdma_sends: bool = False
    own_op_indices: bool = False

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
    late_start: Mapping[int, int] = field(default_factory=dict)
    unmarked: Collection[int] = ()
    last_step_cut: Mapping[int, float] = field(default_factory=dict)
    lost_rows: Mapping[int, Mapping[int, float]] = field(default_factory=dict)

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
    slow_launch: Mapping[int, float] = field(default_factory=dict)
    expert_load: Mapping[int, float | Sequence[float]] = field(default_factory=dict)
    fault_steps: Mapping[int, Collection[int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in _COUNTS.split():
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1, not {getattr(self, name)}")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}")
        if not 0 <= self.noise < 1:
            raise ValueError(f"noise must be at least 0 and below 1, not {self.noise}")
        if self.end_spread_ns < 0:
            raise ValueError(f"end_spread_ns must be at least 0, not {self.end_spread_ns}")
        _check_layout(self)
        _check_capture_faults(self)
        _check_faults(self)

    @property
    def replicas(self) -> int:
        """The data-parallel size."""
        return self.ranks // self.pipeline_stages // self.tensor_parallel

    @property
    def micro_batches(self) -> int:
        """Forward and backward passes per step. A pipeline needs several to keep stages busy."""
        if self.num_micro_batches is not None:
            return self.num_micro_batches
        return 4 if self.pipeline_stages > 1 else 1

    @property
    def recorded_counters(self) -> CounterGroup | None:
        """The counter group in the captures: level 0 records none."""
        return self.counters if self.level else None

    def stage_of(self, rank: int) -> int:
        return rank // (self.ranks // self.pipeline_stages)

    def host_of(self, rank: int) -> int:
        return rank // self.ranks_per_host


def model_of(cluster: Cluster) -> Model:
    has_experts = cluster.expert_parallel > 1
    return build_model(cluster.tensor_parallel, cluster.mc2, has_experts, cluster.dispatch_kernels)


def steps_run(cluster: Cluster) -> range:
    """Return the numbers of the steps that any capture covers."""
    count = cluster.steps + max(cluster.late_start.values(), default=0)
    return range(cluster.first_step, cluster.first_step + count)


def marks_steps(cluster: Cluster, rank: int) -> bool:
    return cluster.step_marks and rank not in cluster.unmarked


def has_capture_faults(cluster: Cluster) -> bool:
    """Return whether any capture leaves out a part of its rank's timeline."""
    return bool(cluster.late_start or cluster.last_step_cut or cluster.lost_rows)


def _check_layout(cluster: Cluster) -> None:
    ranks, stages, chunks = cluster.ranks, cluster.pipeline_stages, cluster.pipeline_chunks
    if ranks % stages:
        raise ValueError(f"{ranks} ranks do not fill {stages} equal stages")
    if HEADS % cluster.tensor_parallel or ranks // stages % cluster.tensor_parallel:
        raise ValueError(
            f"tensor_parallel must divide the {ranks // stages} ranks of a stage and the "
            f"{HEADS} attention heads; {cluster.tensor_parallel} does not"
        )
    if cluster.replicas % cluster.expert_parallel:
        raise ValueError(f"expert_parallel must divide the {cluster.replicas} replicas")
    if cluster.mc2 and cluster.tensor_parallel == 1:
        raise ValueError("mc2 needs tensor_parallel above 1")
    if (cluster.dispatch_kernels or cluster.expert_load) and cluster.expert_parallel == 1:
        raise ValueError("dispatch_kernels and expert_load need expert_parallel above 1")
    if chunks == 1:
        return
    if cluster.pipeline_schedule != "1f1b" or stages == 1:
        raise ValueError("pipeline_chunks needs several stages and pipeline_schedule='1f1b'")
    if cluster.layers % chunks:
        raise ValueError(f"pipeline_chunks must divide the {cluster.layers} layers of a stage")
    if cluster.micro_batches % stages:
        raise ValueError(f"with chunks, num_micro_batches must be a multiple of {stages} stages")


def _check_capture_faults(cluster: Cluster) -> None:
    if any(steps < 0 for steps in cluster.late_start.values()):
        raise ValueError(f"late_start must be at least 0 steps, not {cluster.late_start}")
    if not all(0 < share < 1 for share in cluster.last_step_cut.values()):
        raise ValueError(f"last_step_cut must be above 0 and below 1: {cluster.last_step_cut}")
    steps = steps_run(cluster)[: cluster.steps]
    for shares in cluster.lost_rows.values():
        if not all(step in steps and 0 < share <= 1 for step, share in shares.items()):
            raise ValueError(
                f"lost_rows needs steps from {steps[0]} to {steps[-1]}, and shares above 0 and "
                f"up to 1, not {shares}"
            )


def _check_faults(cluster: Cluster) -> None:
    if cluster.stage_load and len(cluster.stage_load) != cluster.pipeline_stages:
        raise ValueError(f"stage_load needs {cluster.pipeline_stages} factors, one per stage")
    faulty = {*cluster.slow_compute, *cluster.slow_host, *cluster.slow_launch, *cluster.expert_load}
    named_ranks = faulty.union(
        *cluster.slow_link,
        cluster.unprofiled,
        cluster.unmarked,
        cluster.late_start,
        cluster.last_step_cut,
        cluster.lost_rows,
    )
    if absent := sorted(named_ranks - set(range(cluster.ranks))):
        raise ValueError(f"no such rank among {cluster.ranks}: {absent}")
    op_types = model_of(cluster).op_types
    if unknown := sorted(set(cluster.slow_ops) - op_types):
        raise ValueError(f"slow_ops names {unknown}; the model has {sorted(op_types)}")
    if any(factor <= 0 for factor in cluster.slow_launch.values()):
        raise ValueError(f"slow_launch needs factors above 0, not {cluster.slow_launch}")
    for load in cluster.expert_load.values():
        factors = load if isinstance(load, Sequence) else [load] * cluster.layers
        if len(factors) != cluster.layers or min(factors) <= 0:
            raise ValueError(f"expert_load needs a factor above 0, or {cluster.layers}, not {load}")
    if healthy := sorted(set(cluster.fault_steps) - faulty):
        raise ValueError(f"fault_steps names ranks that have no fault: {healthy}")
    steps = steps_run(cluster)
    if outside := sorted(set().union(*cluster.fault_steps.values()) - set(steps)):
        raise ValueError(f"fault_steps names {outside}; the steps are {steps[0]} to {steps[-1]}")
