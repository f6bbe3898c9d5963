"""What a rank's profiler keeps of its timeline: a window of steps, less what it loses."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from . import hccl
from .cluster import Cluster, has_capture_faults
from .simulation import run_job
from .timeline import CommunicationOp, DeviceWork, RankTimeline, Step

_Work = TypeVar("_Work", bound=DeviceWork)


def simulate_captures(cluster: Cluster) -> list[RankTimeline]:
    """Return what the capture of each profiled rank covers, in rank order.

    Steps and ops have the numbers and names that the files give them. `collective_id` still
    tells which ops of different ranks are one.
    """
    profiled = set(range(cluster.ranks)) - set(cluster.unprofiled)
    timelines = run_job(cluster, detailed=profiled)
    return [_captured(cluster, timeline) for timeline in timelines if timeline.profiled]


def _captured(cluster: Cluster, whole: RankTimeline) -> RankTimeline:
    if not has_capture_faults(cluster):
        return whole
    late = cluster.late_start.get(whole.rank, 0)
    steps = [replace(step, id=step.id - late) for step in whole.steps[late : late + cluster.steps]]
    start_ns = whole.steps[late - 1].end_ns if late else whole.start_ns
    end_ns = whole.end_ns if late + cluster.steps == len(whole.steps) else steps[-1].end_ns
    lost = cluster.lost_rows.get(whole.rank, {})
    kept_from_ns = {step.id + late: _after(step, lost.get(step.id, 0)) for step in steps}
    if share := cluster.last_step_cut.get(whole.rank):
        end_ns = steps[-1].end_ns = _after(steps[-1], share)

    def kept(tasks: Iterable[_Work]) -> list[_Work]:
        return [
            replace(task, step=task.step - late)
            for task in tasks
            if task.step in kept_from_ns
            and kept_from_ns[task.step] <= task.start_ns
            and task.end_ns <= end_ns
        ]

    return replace(
        whole,
        start_ns=start_ns,
        end_ns=end_ns,
        steps=steps,
        kernels=kept(whole.kernels),
        communication_ops=_renamed(cluster, kept(whole.communication_ops)),
        other_tasks=kept(whole.other_tasks),
        host_calls=[
            call
            for call in whole.host_calls
            # The launches of a graph's load are reported whenever the profiler starts.
            if call.end_ns <= end_ns and not whole.start_ns <= call.start_ns < start_ns
        ],
        memory_blocks=[
            replace(block, release=None)
            if block.release and block.release.at_ns > end_ns
            else block
            for block in whole.memory_blocks
            if start_ns <= block.allocation.at_ns <= end_ns
        ],
        memory_use=[use for use in whole.memory_use if start_ns <= use.at_ns <= end_ns],
    )


def _after(step: Step, share: float) -> int:
    return step.start_ns + round(share * step.duration_ns)


def _renamed(cluster: Cluster, ops: list[CommunicationOp]) -> list[CommunicationOp]:
    """Number the ops again: msprof counts only those that it finds in the capture."""
    seen: Counter[str] = Counter()
    for op in ops:
        op.name = hccl.op_name(cluster, op.op_type, op.group, seen[op.group.name], op.step)
        seen[op.group.name] += 1
    return ops
