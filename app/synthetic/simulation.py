"""The training loop: forward through the stages, backward, reduce the gradients, update."""

from collections.abc import Sequence
from itertools import count

from . import workload
from .cluster import Cluster
from .communication import Communicator
from .timeline import Group, MemoryBlock, RankTimeline
from .worker import Worker

_SAVED_BYTES_PER_LAYER = 16 * workload.ACTIVATION.size


def simulate(cluster: Cluster) -> list[RankTimeline]:
    """Return the timeline of every rank, unprofiled ones included, indexed by rank."""
    job = _Job(cluster)
    for _ in range(cluster.steps):
        job.run_step()
    if idle := sorted(set(cluster.slow_link) - job.links_used()):
        raise ValueError(
            f"slow_link names {idle}, which carry no traffic. A rank sends to its stage's ranks on "
            "its own host, to its counterpart on the next host, and to its pipeline neighbours."
        )
    return [worker.timeline for worker in job.workers]


class _Job:
    """Drives all ranks in an order in which every op's inputs are already simulated."""

    def __init__(self, cluster: Cluster) -> None:
        self.workers = [Worker(cluster, rank) for rank in range(cluster.ranks)]
        self._cluster = cluster
        self._group_numbers = count(1)
        self._saved: dict[Worker, list[MemoryBlock]] = {worker: [] for worker in self.workers}
        replicas = cluster.replicas
        self._stages = [
            self._connect("dp", self.workers[first : first + replicas])
            for first in range(0, cluster.ranks, replicas)
        ]
        self._pipelines = [
            self._connect("pp", self.workers[replica::replicas]) for replica in range(replicas)
        ]

    def run_step(self) -> None:
        cluster = self._cluster
        stages = range(cluster.pipeline_stages)
        for worker in self.workers:
            # A kernel comes first, so that a slow loader is a gap within the step's device span.
            worker.run(workload.ZERO_GRADIENTS)
            worker.load_batch()
        for _ in range(cluster.micro_batches):
            for stage in stages:
                self._forward(stage)
        for remaining in reversed(range(cluster.micro_batches)):
            for stage in reversed(stages):
                self._backward(stage, reduce=remaining == 0 and cluster.replicas > 1)
        if cluster.replicas > 1:
            for replicas in self._stages:
                replicas.wait()
        for worker in self.workers:
            for _ in range(cluster.layers):
                worker.run(workload.LAYER_UPDATE)
            worker.finish_step()

    def links_used(self) -> set[tuple[int, int]]:
        return {link for group in self._stages + self._pipelines for link in group.links_used}

    def _forward(self, stage: int) -> None:
        is_last = stage == self._cluster.pipeline_stages - 1
        for worker in self._stages[stage].members:
            if stage == 0:
                worker.run(workload.EMBEDDING)
            for _ in range(self._cluster.layers):
                self._saved[worker].append(worker.allocate("aten::empty", _SAVED_BYTES_PER_LAYER))
                for operator in workload.LAYER_FORWARD:
                    worker.run(operator)
            if is_last:
                worker.run(workload.LOSS)
        if not is_last:
            self._hand_over(stage, stage + 1)

    def _backward(self, stage: int, reduce: bool) -> None:
        replicas = self._stages[stage]
        for _ in range(self._cluster.layers):
            for worker in replicas.members:
                for operator in workload.LAYER_BACKWARD:
                    worker.run(operator)
                worker.release(self._saved[worker].pop())
            if reduce:
                replicas.start_all_reduce(workload.LAYER_PARAMETERS)
        if stage > 0:
            self._hand_over(stage, stage - 1)

    def _hand_over(self, source: int, target: int) -> None:
        for pipeline in self._pipelines:
            pipeline.send(source, target, workload.ACTIVATION.elements)

    def _connect(self, role: str, members: Sequence[Worker]) -> Communicator:
        number = next(self._group_numbers)
        if self._cluster.metadata:
            name = f"group_name_{number}"
        else:  # releases that describe no groups name them after the launch
            name = f"192.0.2.1%eth0_60000_{number}_{self._cluster.start_ns // 1000}"
        group = Group(name, role, tuple(member.rank for member in members))
        return Communicator(group, members, self._cluster.slow_link)
