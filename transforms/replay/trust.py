"""Decide whether the replay of a step can be believed."""

import math

import numpy as np

from rankhouse.transforms.engine.arrays import Rows, dense_ids
from rankhouse.transforms.replay.critical_path import CriticalPath, Part
from rankhouse.transforms.replay.model import BYTES_PER_NODE, Model

_TOLERANCE = 0.02
_MOST_UNMATCHED_SHARE = 0.1


def has_enough_ranks(step: Rows, most_ranks: int) -> bool:
    return bool(2 * step["has_kernels"].sum() > most_ranks)


def refusal(step: Rows, most_ranks: int, memory_bytes: int) -> str | None:
    """Say why the timelines of a step are not replayed at all, or None if they are."""
    if not has_enough_ranks(step, most_ranks):
        ranks = step["has_kernels"].sum()
        return f"only {ranks} of {most_ranks} ranks recorded it" if ranks else "it has no kernels"
    if (nodes := int(step["nodes"].sum())) * BYTES_PER_NODE > memory_bytes:
        # The replay gets half of a worker's memory.
        needed_gb = math.ceil(2 * nodes * BYTES_PER_NODE / 1e9)
        return f"its {nodes:,} kernels and ops need --memory {needed_gb}GB"
    return None


def doubts(model: Model, path: CriticalPath, ranks_expected: int) -> list[str | None]:
    """Say for each step why its replay is not trusted, or None if it is."""
    nodes = model.nodes
    observed = nodes.timelines["observed_ns"][nodes.step_starts]
    has_all_ranks = np.bincount(nodes.step_of) >= ranks_expected
    unmatched = _unmatched_time(model, path) * has_all_ranks

    def doubt(step: int, has_cycle: bool) -> str | None:
        if has_cycle:
            return "its ops wait for each other in a circle, so some are matched wrongly"
        if abs(miss := path.replayed[step] - observed[step]) > _TOLERANCE * observed[step]:
            return (
                f"the replay is {abs(miss) / observed[step]:.1%} "
                f"{'longer' if miss > 0 else 'shorter'} than the step: the members of its ops do "
                "not end together, or the clocks drift"
            )
        if unmatched[step] > _MOST_UNMATCHED_SHARE * observed[step]:
            return (
                f"ops that match none of their group's other ranks take "
                f"{unmatched[step] / observed[step]:.0%} of it, and may hide waits"
            )
        return None

    return [doubt(step, has_cycle) for step, has_cycle in enumerate(model.has_cycle.tolist())]


def _unmatched_time(model: Model, path: CriticalPath) -> Rows:
    """By step: the path's time in ops that are alone, although other ranks use their group."""
    nodes, collectives = model.nodes, model.collectives
    ops, timeline = nodes.ops["node"], nodes["timeline"][nodes.ops["node"]]
    group = dense_ids(np.where(nodes.ops["is_fused"], nodes["label"][ops], nodes["stream"][ops]))
    in_step = dense_ids(group, nodes.step_of[timeline])
    has_peers = np.zeros(len(ops), bool)
    has_peers[in_step[timeline != timeline[np.unique(in_step, return_index=True)[1]][in_step]]] = 1
    is_alone = np.bincount(collectives.of_op) == 1
    is_alone[collectives.left] = is_alone[collectives.of_op[collectives.leavers]] = False
    is_alone[collectives.of_op[collectives.exchanges[0]]] = False
    is_alone &= has_peers[in_step][collectives.last_op]
    transits = np.flatnonzero(path.part == Part.TRANSIT)
    transits = transits[is_alone[path.collective[transits]]]
    return np.bincount(path.step[transits], path.duration[transits], len(path.replayed))
