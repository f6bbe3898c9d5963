"""Find the partners of batched point-to-point ops that exchange with both neighbours at once.

In an interleaved pipeline, such an op ends when the later of two partners has come. Partners then
need not end together, so matching by ends leaves waits inside what looks like transit.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from rankhouse.transforms.engine.arrays import Rows, as_rows, dense_ids, split_by, spread
from rankhouse.transforms.replay.nodes import Nodes

_LONG_TRANSIT = 5  # times the quickest
_NOISE_NS = 1_000_000
_NOTABLE_SHARE = 0.02


def find_exchanges(nodes: Nodes, start: Rows, end: Rows) -> tuple[Rows, Rows]:
    """Return pairs of ops, each in both directions. The times are the ops', on one clock."""
    chosen = np.flatnonzero(nodes.ops["may_have_two_partners"])
    node = nodes.ops["node"][chosen]
    timeline = nodes["timeline"][node]
    pipeline = dense_ids(nodes.step_of[timeline], nodes["stream"][node])
    columns = {"pipeline": pipeline, "timeline": timeline, "op": chosen}
    times = {"start": start[chosen], "end": end[chosen], "transit": nodes.ops["transit"][chosen]}
    ops = as_rows(pa.table(columns | times))
    pairs: list[tuple[int, int]] = []
    for own in split_by(ops[np.argsort(pipeline, kind="stable")], ["pipeline"]):
        stages, timelines = split_by(own, ["timeline"]), nodes.timelines[own["timeline"]]
        transfer_ns = _LONG_TRANSIT * own["transit"].min() + _NOISE_NS
        beyond = np.maximum(0, own["transit"] - transfer_ns)
        hides_waits = beyond.sum() > _NOTABLE_SHARE * timelines["observed_ns"][0]
        if hides_waits and len(stages) > 2 and timelines["is_tied"].all():
            for one, other in zip(stages, [*stages[1:], stages[0]], strict=True):
                pairs += _partners(one, other, transfer_ns)
    one, other = np.array(pairs, np.int64).reshape(-1, 2).T
    return np.append(one, other), np.append(other, one)


def _partners(one: Rows, other: Rows, transfer_ns: int) -> Iterator[tuple[int, int]]:
    """Pair the ops of two neighbours that overlap.

    If one ends a transfer after the other came, they are sure partners. The rest pair up in turn.
    """
    firsts = np.searchsorted(np.maximum.accumulate(other["end"]), one["start"], "right")
    counts = np.maximum(0, np.searchsorted(other["start"], one["end"]) - firsts)
    a, b = np.repeat(one, counts), other[spread(firsts, counts)]
    met = np.maximum(a["start"], b["start"])
    overlap = np.minimum(a["end"], b["end"]) - met
    order = np.lexsort((met, np.minimum(overlap, transfer_ns)))
    order = order[overlap[order] > 0]
    taken: set[int] = set()
    for pair in zip(a["op"][order].tolist(), b["op"][order].tolist(), strict=True):
        if taken.isdisjoint(pair):
            taken.update(pair)
            yield pair
