"""Read the nodes of a few steps at a time into arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import duckdb
import numpy as np

from rankhouse.transforms.engine.arrays import Rows, dense_ids, joined, split_by, starts_of_runs

# Small steps are replayed together up to this many nodes. Kernels are evened out within a batch.
_BATCH_NODES = 250_000
_READ_ROWS = 100_000
_APART_NS = 10**7
_UNKNOWN_NS = -(2**62)

_NODE_COLUMNS = {
    "timeline": "timeline",
    "start": "start_ns",
    "end": "end_ns",
    "launch": f"coalesce(launch_ns, {_UNKNOWN_NS})",
    "synchronized": f"coalesce(synchronized_ns, {_UNKNOWN_NS})",
    "stream": "stream",
    "label": "label",
    "is_op": "is_op",
}
_OP_COLUMNS = {
    "role": "role_key",
    "is_fused": "is_fused",
    "is_p2p": "is_p2p",
    "joins_stages": "joins_stages",
    "may_have_two_partners": "may_have_two_partners",
    "is_reduction": "is_reduction",
    "is_gradient": "is_gradient",
    "collective": "collective_id",
    "transit": "transit_ns",
    "last_rank": "last_rank",
}


@dataclass
class Nodes:
    """The nodes of whole steps of one run, sorted by timeline and start.

    A timeline is one step of one rank. Its first and last node mark where it begins and finishes.
    The timelines are laid end to end in time, so that one search can serve them all.
    """

    timelines: Rows  # rows of _rank_steps
    shift: Rows  # by timeline: what was added to its times
    first: Rows  # by timeline: its first node
    last: Rows
    columns: dict[str, Rows]  # by node
    ops: dict[str, Rows]  # by op, with the `node` that each is

    def __len__(self) -> int:
        return len(self["start"])

    def __getitem__(self, name: str) -> Rows:
        return self.columns[name]

    @cached_property
    def step_starts(self) -> Rows:
        """The first timeline of each step."""
        return np.flatnonzero(starts_of_runs(self.timelines["step"]))

    @cached_property
    def step_of(self) -> Rows:
        """By timeline: the position of its step in the batch."""
        return dense_ids(self.timelines["step"])

    @cached_property
    def is_kernel(self) -> Rows:
        computes: Rows = ~self["is_op"]
        computes[self.first] = computes[self.last] = False
        return computes


def batches_of(timelines: Rows) -> Iterator[Rows]:
    """Cut rows of `_rank_steps` into batches of whole steps."""
    for run in split_by(timelines, ["run"]):
        steps: list[Rows] = []
        size = 0
        for step in split_by(run, ["step"]):
            if steps and size + step["nodes"].sum() > _BATCH_NODES:
                yield joined(steps)
                steps, size = [], 0
            steps.append(step)
            size += step["nodes"].sum()
        yield joined(steps)


def read_nodes(
    nodes: duckdb.DuckDBPyRelation, batches: Sequence[Rows], more: Mapping[str, str]
) -> Iterator[Nodes]:
    """Yield each batch's rows of `_replay_nodes`. `more` names further columns, with their SQL."""
    if not batches:
        return
    selected = {**_NODE_COLUMNS, **more, **_OP_COLUMNS}
    in_order = nodes.select(", ".join(f'{sql} AS "{name}"' for name, sql in selected.items()))
    in_order = in_order.order('timeline, start, "end", label, stream')
    parts = (
        {name: part[name].to_numpy(zero_copy_only=False) for name in selected}
        for part in in_order.to_arrow_reader(_READ_ROWS)
    )
    part = next(parts)
    for timelines in batches:
        batch = _Batch(timelines, part)
        while True:
            first, last = np.searchsorted(part["timeline"], batch.timeline_range)
            batch.add({name: column[first:last] for name, column in part.items()})
            if last < len(part["timeline"]) or not (following := next(parts, None)):
                break
            part = following
        yield batch.nodes()


class _Batch:
    """Fills arrays of the known size, leaving room for each timeline's first and last node."""

    def __init__(self, timelines: Rows, example: Mapping[str, Rows]) -> None:
        self.timeline_range = timelines["timeline"][0], timelines["timeline"][-1] + 1
        self._timelines = timelines
        self._last = np.cumsum(timelines["nodes"] + 2) - 1
        self._columns = {
            name: np.zeros(self._last[-1] + 1, column.dtype)
            for name, column in example.items()
            if name not in _OP_COLUMNS
        }
        self._ops: list[dict[str, Rows]] = []
        self._filled = 0

    def add(self, part: dict[str, Rows]) -> None:
        part["timeline"] = np.searchsorted(self._timelines["timeline"], part["timeline"])
        places = self._filled + np.arange(len(part["timeline"])) + 2 * part["timeline"] + 1
        self._filled += len(places)
        for name, column in self._columns.items():
            column[places] = part[name]
        is_op = part["is_op"]
        self._ops.append({"node": places[is_op]} | {n: part[n][is_op] for n in _OP_COLUMNS})

    def nodes(self) -> Nodes:
        timelines, columns, last = self._timelines, self._columns, self._last
        self._columns = {}
        first = last - timelines["nodes"] - 1
        for marks, time in ((first, "begin_ns"), (last, "finish_ns")):
            columns["timeline"][marks] = np.arange(len(timelines))
            columns["start"][marks] = columns["end"][marks] = timelines[time]
            columns["launch"][marks] = columns["synchronized"][marks] = _UNKNOWN_NS
        columns["label"][last] = 1
        has_launch = columns["has_launch"] = columns["launch"] != _UNKNOWN_NS
        np.minimum(columns["launch"], columns["start"], out=columns["launch"])

        earliest = np.minimum.reduceat(np.where(has_launch, columns["launch"], 0), first)
        earliest = np.minimum(earliest, timelines["begin_ns"]) - _APART_NS
        finish = np.maximum.reduceat(columns["end"], first)
        shift = np.cumsum(finish - earliest + _APART_NS) - finish
        for name in ("start", "end", "launch", "synchronized"):
            np.maximum(columns[name], earliest[columns["timeline"]], out=columns[name])
            columns[name] += shift[columns["timeline"]]
        ops = {name: np.concatenate([part[name] for part in self._ops]) for name in self._ops[0]}
        return Nodes(timelines, shift, first, last, columns, ops)
