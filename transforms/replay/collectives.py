"""Group the ops of a batch into collectives, and split each into waiting and transit."""

from typing import NamedTuple

import numpy as np

from rankhouse.transforms.engine.arrays import Rows, dense_ids
from rankhouse.transforms.matching.ends import TOGETHER_NS
from rankhouse.transforms.replay.exchanges import find_exchanges
from rankhouse.transforms.replay.nodes import Nodes

_NEVER = np.iinfo(np.int64).max // 4


class Collectives(NamedTuple):
    """An op without partners is a collective by itself."""

    of_op: Rows
    transit: Rows  # by collective
    unseen_wait: Rows  # by collective: how long after all ranks with kernels another rank came
    last_op: Rows  # by collective: the member with kernels that came last, if it has any
    skew: Rows  # by op: how much later than its collective it ended
    leavers: Rows  # the ops that ended before a partner had come, such as a buffered send
    left: Rows  # by leaver: the collective of those partners
    exchanges: tuple[Rows, Rows]  # ops that are alone, each with an op that it waits for


def find_collectives(nodes: Nodes) -> Collectives:
    ops = nodes.ops
    timeline = nodes["timeline"][ops["node"]]
    start, end = (nodes[name][ops["node"]] - nodes.shift[timeline] for name in ("start", "end"))
    alone = -1 - np.arange(len(start))
    has_kernels, is_tied = (nodes.timelines[name][timeline] for name in ("has_kernels", "is_tied"))

    waiting, awaited = find_exchanges(nodes, start, end)
    np.maximum.at(start, waiting, start[awaited])
    duration = end - start
    keys = np.where(ops["collective"] >= 0, ops["collective"], alone)
    known_transit = ops["transit"].copy()
    keys[waiting], known_transit[waiting] = alone[waiting], _NEVER
    matched = dense_ids(keys, nodes.step_of[timeline])
    is_tied = _least(matched, is_tied)[matched].astype(bool)
    after_last = end + _least(matched, -start)[matched]
    never_waited = ops["is_p2p"] & (duration < TOGETHER_NS + 2 * ops["transit"])
    leaves = is_tied & (after_last < np.where(never_waited, 0, -TOGETHER_NS))
    of_op = dense_ids(np.where(leaves, alone, matched))
    stayed = np.zeros(len(start), np.int64)
    stayed[matched[~leaves]] = of_op[~leaves]

    # Where the shortest member left early, its time says nothing of the others' transit.
    shortest = _least(of_op, duration)
    is_split = _least(matched, ~leaves)[matched] == 0
    transit = np.minimum(shortest, _least(of_op, np.where(is_split, _NEVER, known_transit)))
    by_arrival = np.lexsort((duration, ~has_kernels, of_op))
    last_op = by_arrival[np.searchsorted(of_op[by_arrival], np.arange(len(transit)))]
    unseen_wait = duration[last_op] - transit

    counts = has_kernels | ~has_kernels[last_op][of_op]
    latest_start = -_least(of_op, np.where(counts, -start, _NEVER))
    skew = end - (latest_start + unseen_wait + transit)[of_op]
    # Ends that lie further apart than this are not of one op, and the replay then misses the step.
    reach = np.maximum(TOGETHER_NS, transit[of_op])
    skew = np.where(is_tied, np.clip(skew, -reach, reach), 0)
    leavers = np.flatnonzero(leaves & has_kernels)
    return Collectives(
        of_op,
        transit,
        unseen_wait,
        last_op,
        skew,
        leavers,
        stayed[matched[leavers]],
        (waiting, awaited),
    )


def _least(groups: Rows, values: Rows) -> Rows:
    least = np.full(groups.max(initial=-1) + 1, _NEVER)
    np.minimum.at(least, groups, values.astype(np.int64))
    return least
