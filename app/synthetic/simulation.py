"""The training loop: forward through the stages, backward, reduce the gradients, update."""

from collections import defaultdict
from collections.abc import Container, Sequence
from itertools import count, pairwise
from typing import TypeVar

from .cluster import Cluster, model_of, steps_run
from .communication import Communicator
from .model import EMBEDDING, LOSS, Collective, Experts, Work, expert_operators
from .schedule import Pass, step_schedule
from .timeline import Group, MemoryBlock, RankTimeline
from .worker import Worker
from .workload import ACTIVATION

_T = TypeVar("_T")

_SAVED_BYTES_PER_LAYER = 16 * ACTIVATION.size
_GRADIENT_NORM = Collective("mp", "all_reduce", elements=1)


def simulate(cluster: Cluster) -> list[RankTimeline]:
    """Return the timeline of every rank, unprofiled ones included, indexed by rank.

    This is all that happened. `simulate_captures` returns what the profiler kept of it.
    """
    return run_job(cluster, detailed=range(cluster.ranks))


def step_lengths_ns(cluster: Cluster) -> dict[int, int]:
    """Return the true length of each step, by its number, without building the timelines.

    A step of the job ends when its last rank ends it, and the next one counts from there. The
    first counts from when the last rank starts it. A delay can reach into the next step, so take
    a fault's cost over all steps.
    """
    timelines = run_job(cluster, detailed=())
    edges = [max(rank.steps[0].start_ns - rank.clock_offset_ns for rank in timelines)]
    for index in range(len(steps_run(cluster))):
        edges.append(max(rank.steps[index].end_ns - rank.clock_offset_ns for rank in timelines))
    lengths = (end_ns - start_ns for start_ns, end_ns in pairwise(edges))
    return dict(zip(steps_run(cluster), lengths, strict=True))


def run_job(cluster: Cluster, detailed: Container[int]) -> list[RankTimeline]:
    """Return every rank's timeline. Those of ranks that are not `detailed` hold only steps."""
    job = _Job(cluster, detailed)
    for _ in steps_run(cluster):
        job.run_step()
    if idle := sorted(set(cluster.slow_link) - job.links_used()):
        raise ValueError(
            f"slow_link names {idle}, which carry no traffic. A rank sends to its groups' ranks on "
            "its own host, to its counterpart on the next host, and to its pipeline neighbours."
        )
    return [worker.timeline for worker in job.workers]


class _Job:
    """Drives all ranks in an order in which every op's inputs are already simulated."""

    def __init__(self, cluster: Cluster, detailed: Container[int]) -> None:
        self.workers = [Worker(cluster, rank, rank in detailed) for rank in range(cluster.ranks)]
        self._cluster = cluster
        self._model = model_of(cluster)
        self._schedule = list(step_schedule(cluster))
        self._group_numbers = count(1)
        self._collective_ids = count()
        self._saved: dict[Worker, list[MemoryBlock]] = {worker: [] for worker in self.workers}
        self._stages = _split(self.workers, cluster.ranks // cluster.pipeline_stages)
        # By role and stage. Groups that cross the stages have the stage None.
        self._groups: dict[tuple[str, int | None], list[Communicator]] = defaultdict(list)
        self._connect_groups()

    def run_step(self) -> None:
        cluster = self._cluster
        for worker in self.workers:
            worker.start_step()
        for action in self._schedule:
            if not isinstance(action, Pass):
                for pipeline in self._groups["pp", None]:
                    pipeline.exchange(action.transfers, ACTIVATION.elements)
            elif action.backward:
                self._backward(action)
            else:
                self._forward(action)
        for stage in range(cluster.pipeline_stages):
            if not cluster.overlap_gradients:
                for _ in range(cluster.layers):
                    self._start_reducing_layer(stage)
            for group, _ in self._gradients(stage):
                group.wait()
        for group in self._groups["mp", None]:
            group.run(_GRADIENT_NORM)
        for worker in self.workers:
            for _ in range(cluster.layers):
                worker.run(self._model.update)
            worker.finish_step()

    def links_used(self) -> set[tuple[int, int]]:
        routers = (group.router for groups in self._groups.values() for group in groups)
        return {link for router in routers for link in router.links_used}

    def _forward(self, work: Pass) -> None:
        cluster, stage = self._cluster, work.stage
        if (stage, work.chunk) == (0, 0):
            self._run(stage, [EMBEDDING])
        for layer in self._layers(work.chunk):
            for worker in self._allocating_workers(stage):
                self._saved[worker].append(worker.allocate("aten::empty", _SAVED_BYTES_PER_LAYER))
            self._run(stage, self._model.forward, layer)
        if (stage + 1, work.chunk + 1) == (cluster.pipeline_stages, cluster.pipeline_chunks):
            self._run(stage, [LOSS])

    def _backward(self, work: Pass) -> None:
        is_last = work.micro_batch == self._cluster.micro_batches - 1
        for layer in reversed(self._layers(work.chunk)):
            self._run(work.stage, self._model.backward, layer)
            for worker in self._allocating_workers(work.stage):
                worker.release(self._saved[worker].pop())
            if is_last and self._cluster.overlap_gradients:
                self._start_reducing_layer(work.stage)

    def _layers(self, chunk: int) -> range:
        per_chunk = self._cluster.layers // self._cluster.pipeline_chunks
        return range(chunk * per_chunk, (chunk + 1) * per_chunk)

    def _allocating_workers(self, stage: int) -> Sequence[Worker]:
        """Return the ranks that allocate as they go: a graph's memory is set aside at its load."""
        return () if self._cluster.graph_mode else self._stages[stage]

    def _run(self, stage: int, program: Sequence[Work], layer: int = 0) -> None:
        for work in program:
            if isinstance(work, Collective):
                for group in self._groups[work.role, stage]:
                    group.run(work)
            elif isinstance(work, Experts):
                for worker in self._stages[stage]:
                    for operator in expert_operators(work, worker.expert_load(layer)):
                        worker.run(operator)
            else:
                for worker in self._stages[stage]:
                    worker.run(work)

    def _start_reducing_layer(self, stage: int) -> None:
        for group, elements in self._gradients(stage):
            group.start("all_reduce", elements)

    def _gradients(self, stage: int) -> list[tuple[Communicator, int]]:
        """Return each group that reduces gradients, with the elements that a layer gives it."""
        experts = self._model.expert_parameters
        elements = {"dp": self._model.parameters - experts, "dp_modulo_exp": experts}
        return [
            (group, elements[role])
            for role in elements
            for group in self._groups[role, stage]
            if len(group.members) > 1
        ]

    def _connect_groups(self) -> None:
        """Form the groups, under the names that MindSpeed gives their roles."""
        cluster = self._cluster
        shards, experts = cluster.tensor_parallel, cluster.expert_parallel
        for stage, workers in enumerate(self._stages):
            self._connect("dp", stage, _deal(workers, shards))
        self._connect("pp", None, _deal(self.workers, len(self._stages[0])))
        for stage, workers in enumerate(self._stages):
            if shards > 1:
                self._connect("tp", stage, _split(workers, shards))
            if experts > 1:
                for replicas in _deal(workers, shards):
                    self._connect("exp", stage, _split(replicas, experts))
                    self._connect("dp_modulo_exp", stage, _deal(replicas, experts))
        if cluster.pipeline_schedule == "1f1b" and cluster.replicas < cluster.ranks:
            models = _deal(_split(self.workers, shards), cluster.replicas)
            members = [[worker for stage in model for worker in stage] for model in models]
            self._connect("mp", None, members)

    def _connect(self, role: str, stage: int | None, groups: Sequence[Sequence[Worker]]) -> None:
        for members in groups:
            number = next(self._group_numbers)
            if self._cluster.metadata:
                name = f"group_name_{number}"
            else:  # releases that describe no groups name them after the launch
                name = f"192.0.2.1%eth0_60000_{number}_{self._cluster.start_ns // 1000}"
            group = Group(name, role, tuple(member.rank for member in members))
            communicator = Communicator(self._cluster, group, members, self._collective_ids)
            self._groups[role, stage].append(communicator)


def _split(items: Sequence[_T], size: int) -> list[Sequence[_T]]:
    """Return runs of `size` consecutive items."""
    return [items[first : first + size] for first in range(0, len(items), size)]


def _deal(items: Sequence[_T], groups: int) -> list[Sequence[_T]]:
    """Return groups that take the items in turn."""
    return [items[first::groups] for first in range(groups)]
