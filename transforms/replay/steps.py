"""Replay the steps of some runs as they were, a batch at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa

from rankhouse.transforms.engine.arrays import Rows, as_rows, split_by
from rankhouse.transforms.replay.critical_path import CriticalPath, find_critical_path
from rankhouse.transforms.replay.model import Model
from rankhouse.transforms.replay.nodes import Nodes, batches_of, read_nodes
from rankhouse.transforms.replay.trust import doubts, has_enough_ranks, refusal


class Outcome(NamedTuple):
    """A row of `replays`."""

    run: int
    step: int
    ranks: int
    start_ns: int | None
    observed_ns: int
    replayed_ns: int | None
    trusted: bool
    reason: str | None


REPLAY_SCHEMA = pa.schema(
    (name, {"trusted": pa.bool_(), "reason": pa.string()}.get(name, pa.int64()))
    for name in Outcome._fields
)


class Replay(NamedTuple):
    run: int
    model: Model
    path: CriticalPath
    outcomes: list[Outcome]
    is_trusted: Rows


class Steps:
    def __init__(
        self,
        timelines: duckdb.DuckDBPyRelation,
        runs: duckdb.DuckDBPyRelation,
        late_absentees: duckdb.DuckDBPyRelation,
        memory_bytes: int,
    ) -> None:
        self._ranks_expected = dict(runs.select("run, ranks_expected").fetchall())
        self._late_ranks = defaultdict(list)
        for run, rank in late_absentees.select("run, rank").fetchall():
            self._late_ranks[run].append(rank)
        self.refused: list[Outcome] = []
        self.attempted: Counter[int] = Counter()  # by run: the steps that most ranks recorded
        self.lacks_memory = False

        rows = as_rows(timelines.order("timeline").to_arrow_table())
        self._skipped: list[int] = []
        for run in split_by(rows, ["run"]):
            steps = split_by(run, ["step"])
            most_ranks = max(step["has_kernels"].sum() for step in steps)
            for step in steps:
                is_attempted = has_enough_ranks(step, most_ranks)
                self.attempted[int(run["run"][0])] += is_attempted
                if reason := refusal(step, most_ranks, memory_bytes):
                    self.refused.append(_outcome(step, None, reason))
                    self.lacks_memory |= is_attempted
                    self._skipped += step["timeline"].tolist()
        self._batches = list(batches_of(rows[~np.isin(rows["timeline"], self._skipped)]))

    def replayed(self, nodes: duckdb.DuckDBPyRelation, more: Mapping[str, str]) -> Iterator[Replay]:
        """Take `_replay_nodes`. `more` names further columns to read, with their SQL."""
        if self._skipped:
            nodes = nodes.filter(f"timeline NOT IN (SELECT unnest({self._skipped}))")
        return map(self._replay, read_nodes(nodes, self._batches, more))

    def _replay(self, nodes: Nodes) -> Replay:
        run = int(nodes.timelines["run"][0])
        model = Model(nodes, self._late_ranks[run])
        path = find_critical_path(model)
        outcomes = [
            _outcome(step, None if has_cycle else int(replayed_ns), reason)
            for step, has_cycle, replayed_ns, reason in zip(
                split_by(nodes.timelines, ["step"]),
                model.has_cycle,
                path.replayed,
                doubts(model, path, self._ranks_expected[run]),
                strict=True,
            )
        ]
        return Replay(run, model, path, outcomes, np.array([each.trusted for each in outcomes]))


def _outcome(step: Rows, replayed_ns: int | None, reason: str | None) -> Outcome:
    seen = step[step["has_kernels"]]
    return Outcome(
        run=int(step["run"][0]),
        step=int(step["step"][0]),
        ranks=len(seen),
        start_ns=int(seen["common_zero_ns"][0]) if len(seen) else None,
        observed_ns=int(seen["observed_ns"][0] if len(seen) else step["step_ns"].max()),
        replayed_ns=replayed_ns,
        trusted=reason is None,
        reason=reason,
    )
