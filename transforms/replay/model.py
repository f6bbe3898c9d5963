"""The graph of a batch of steps, and its replay.

Kernels that only follow each other are joined into a chain, which keeps the graph shallow. The
vertices are the end of each chain, then the moment at which each collective has all its members,
then the end of each op. An op is also a chain by itself, which ends when it arrives.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rankhouse.transforms.engine.arrays import Rows, dense_ids
from rankhouse.transforms.replay.collectives import find_collectives
from rankhouse.transforms.replay.dag import Dag
from rankhouse.transforms.replay.dependencies import Dependencies, find_dependencies
from rankhouse.transforms.replay.launches import find_launches
from rankhouse.transforms.replay.nodes import Nodes
from rankhouse.transforms.replay.scenario import Scenario, after

# The most that replaying and pricing hold at one time, measured on 1,024 ranks.
BYTES_PER_NODE = 170
_NO_EDGE = -(2**60)
_WEIGHTS_AT_ONCE = 4_000_000
_NEGLIGIBLE_SHARE = 0.001


class Edges(NamedTuple):
    sources: Rows
    targets: Rows


class Model:
    def __init__(self, nodes: Nodes, late_ranks: Collection[int]) -> None:
        """`late_ranks` have no capture, and are known to hold up the others."""
        self.nodes = nodes
        self.collectives = find_collectives(nodes)
        dependencies = find_dependencies(nodes)
        self.launches = find_launches(nodes, dependencies)
        for spent in ("launch", "synchronized"):
            del nodes.columns[spent]
        self.lag = dependencies.lag
        self.work = np.where(nodes.is_kernel, nodes["end"] - nodes["start"], 0)
        self._join_chains(dependencies)
        self._find_unseen(late_ranks)
        self.edges = self._connect(dependencies)
        self._dag = Dag(self.vertices, *self.edges)
        self._baselines: dict[bool, Rows] = {}

    def _join_chains(self, dependencies: Dependencies) -> None:
        nodes, previous = self.nodes, dependencies.previous
        ends_chain = ~nodes.is_kernel
        ends_chain[dependencies.sources] = True
        is_head = ~nodes.is_kernel | (previous < 0)
        is_head[dependencies.targets] = True
        if self.launches:
            anchor = self.launches.anchor
            ends_chain[anchor[anchor >= 0]] = True
        is_head |= ends_chain[previous]
        self.in_chains = dependencies.in_streams
        self.heads = np.flatnonzero(is_head[self.in_chains])  # places in `in_chains`
        self.tails = np.append(self.heads[1:], len(nodes)) - 1
        self.chain_of = np.empty(len(nodes), np.int32)
        self.chain_of[self.in_chains] = np.cumsum(is_head[self.in_chains], dtype=np.int32) - 1
        self.first_collective = len(self.heads)
        self.first_op_end = self.first_collective + len(self.collectives.transit)
        self.vertices = self.first_op_end + len(nodes.ops["node"])

        # Within a chain, a kernel may start a little before the last has ended.
        joined = np.flatnonzero(~is_head)
        overlap = nodes["end"][previous[joined]] - nodes["start"][joined]
        self.overlaps = joined[overlap > 0], overlap[overlap > 0]

    def _find_unseen(self, late_ranks: Collection[int]) -> None:
        nodes, collectives = self.nodes, self.collectives
        timelines = nodes.timelines[["rank", "has_kernels"]][nodes["timeline"][nodes.ops["node"]]]
        has_kernels = timelines["has_kernels"]
        # Without kernels, a rank's ops show when it came, but not what a change would do to that.
        self._is_bare = ~has_kernels & has_kernels[collectives.last_op][collectives.of_op]
        self.awaited_rank = nodes.ops["last_rank"][collectives.last_op]
        self.is_pinned = np.isin(self.awaited_rank, list(late_ranks))
        self.is_pinned &= collectives.unseen_wait > 0
        self._is_held = self.is_pinned.copy()
        came_last = self._is_bare & (timelines["rank"] == nodes.ops["last_rank"])
        self._is_held[collectives.of_op[came_last]] = True

    def _connect(self, dependencies: Dependencies) -> Edges:
        """List the edges in the order of their weights in `weights`."""
        nodes, collectives, ops = self.nodes, self.collectives, self.nodes.ops["node"]
        op_ends = self.first_op_end + np.arange(len(ops))
        end_of = self.chain_of.copy()
        end_of[ops] = op_ends
        meetings = self.first_collective + collectives.of_op

        heads = self.in_chains[self.heads]
        heads = heads[dependencies.previous[heads] >= 0]
        sources = np.concatenate((dependencies.previous[heads], dependencies.sources))
        targets = np.concatenate((heads, dependencies.targets))
        self._entered = self.chain_of[targets]
        self._early = np.minimum(0, nodes["start"][targets] - nodes["end"][sources])

        pinned = ops[collectives.last_op[self.is_pinned]]
        begins = nodes.first[nodes["timeline"][pinned]]
        self._pinned_at = nodes["start"][pinned] - nodes["start"][begins]
        self._pinned_at += collectives.unseen_wait[self.is_pinned]
        is_p2p = nodes.ops["joins_stages"]
        waiting, awaited = collectives.exchanges
        edges = [
            (end_of[sources], self._entered),
            (self.chain_of[ops], meetings),
            (self.chain_of[ops[awaited]], meetings[waiting]),
            (meetings, op_ends),
            (op_ends[collectives.leavers], self.first_collective + collectives.left),
            (self.chain_of[ops[is_p2p]], op_ends[is_p2p]),
            (self.chain_of[begins], self.first_collective + np.flatnonzero(self.is_pinned)),
            self._connect_launches(end_of),
        ]
        return Edges(*(np.concatenate(ends).astype(np.int32) for ends in zip(*edges, strict=True)))

    def _connect_launches(self, end_of: Rows) -> tuple[Rows, Rows]:
        """One edge stands for all the launches of a chain that share an anchor."""
        anchors = self.launches.anchor[self.in_chains] if self.launches else np.empty(0, np.int32)
        self._launched = np.flatnonzero(anchors >= 0).astype(np.int32)  # places in `in_chains`
        anchors, chains = anchors[self._launched], self.chain_of[self.in_chains[self._launched]]
        differs = (np.diff(anchors, prepend=-1) != 0) | (np.diff(chains, prepend=-1) != 0)
        self._launch_runs = np.flatnonzero(differs)
        self._launch_chains = chains[self._launch_runs]
        return end_of[anchors[self._launch_runs]], self._launch_chains

    def weights(self, scenario: Scenario, *, with_launches: bool = True) -> Rows:
        collectives, is_p2p = self.collectives, self.nodes.ops["joins_stages"]
        lengths, launch_weights = self._chain_weights(scenario, with_launches)
        holds = scenario.holds_unseen

        wait = after(collectives.unseen_wait, scenario.unseen_wait)
        arriving = np.where(self._is_held & holds, 0, wait)[collectives.of_op]
        arriving[self._is_bare] = 0 if holds else _NO_EDGE
        transit = after(collectives.transit, scenario.transit)[collectives.of_op]
        whole = collectives.transit[collectives.of_op]
        skew = collectives.skew * np.divide(transit, whole, np.ones(len(whole)), where=whole > 0)
        leaving = transit + np.rint(skew).astype(np.int64)
        is_free = is_p2p & scenario.no_p2p_waits
        return np.concatenate(
            (
                self._early + lengths[self._entered],
                arriving,
                np.zeros_like(collectives.exchanges[0]),
                np.where(is_free, _NO_EDGE, leaving),
                np.where(is_free[collectives.leavers], _NO_EDGE, 0),
                transit[is_p2p] if scenario.no_p2p_waits else np.full(is_p2p.sum(), _NO_EDGE),
                self._pinned_at if holds else np.full_like(self._pinned_at, _NO_EDGE),
                launch_weights,
            )
        )

    def _chain_weights(self, scenario: Scenario, with_launches: bool) -> tuple[Rows, Rows]:
        """Return the length of each chain, and the weight of each edge from a launch's anchor."""
        work, lag = after(self.work, scenario.work), after(self.lag, scenario.lag)
        if not (self.launches and with_launches and len(self._launched)):
            lengths = np.add.reduceat(self.in_chain_order(work + lag), self.heads)
            return lengths, np.full(len(self._launch_runs), _NO_EDGE)
        # Where the host's delay is cut, its launches move by an unknown time, so only lags count.
        timeline = self.nodes["timeline"]
        keeps_pace = np.ones(len(self.nodes.timelines), bool)
        for cut in scenario.lag:
            keeps_pace[timeline[cut.places]] = False
        is_limited = (self.launches.anchor >= 0) & keeps_pace[timeline]
        elapsed = np.where(is_limited & self.launches.is_starved, 0, lag)
        elapsed += work
        elapsed = np.cumsum(self.in_chain_order(elapsed))
        lengths = np.diff(elapsed[self.tails], prepend=0)
        launched = self.in_chains[self._launched]
        slack = self.launches.delay[launched] + work[launched] - elapsed[self._launched]
        slack[~is_limited[launched]] = _NO_EDGE
        latest = np.maximum.reduceat(slack, self._launch_runs)
        return lengths, latest + elapsed[self.tails[self._launch_chains]]

    def in_chain_order(self, lengths: Rows) -> Rows:
        """Sort the time that each node adds to its chain. This changes `lengths`."""
        lengths[self.overlaps[0]] -= self.overlaps[1]
        return lengths[self.in_chains]

    def times(self, weights: Rows) -> Rows:
        """Return the time of every vertex, with each rank beginning when it did."""
        begins = self.nodes.timelines["begin_ns"]
        ordered, roots = self._dag.in_order(weights)[None], self.chain_of[self.nodes.first]
        times: Rows = self._dag.solve(ordered, roots, begins, np.arange(self.vertices))[0]
        return times

    @property
    def has_cycle(self) -> Rows:
        """By step."""
        is_stuck = ~self._dag.is_solvable[self.chain_of[self.nodes.last]]
        return np.logical_or.reduceat(is_stuck, self.nodes.step_starts)

    def savings(self, scenarios: Sequence[Scenario]) -> Rows:
        """Return how much shorter each step gets, with a row for each scenario."""
        at_once = max(1, _WEIGHTS_AT_ONCE // len(self.edges.sources))
        savings = np.zeros((len(scenarios), len(self.nodes.step_starts)), np.int64)
        changing = [i for i, scenario in enumerate(scenarios) if not scenario.changes_nothing]
        for first in range(0, len(changing), at_once):
            chosen = changing[first : first + at_once]
            savings[chosen] = self._savings([scenarios[i] for i in chosen])
        return savings

    def _savings(self, scenarios: Sequence[Scenario]) -> Rows:
        nodes = self.nodes
        before = np.array([self._baseline(scenario.holds_unseen) for scenario in scenarios])
        weights = np.array([self._dag.in_order(self.weights(scenario)) for scenario in scenarios])
        finishes = self._finishes(weights, nodes.timelines["begin_ns"])

        # A rank that now finishes nearer to the last begins the next step nearer to it, too.
        def leads(finishes: Rows) -> Rows:
            lead: Rows = self._step_ends(finishes)[:, nodes.step_of] - finishes
            return lead[:, self._previous_timelines]

        moves = np.where(nodes.timelines["is_chained"], leads(before) - leads(finishes), 0)
        matters = (np.abs(moves) > _NEGLIGIBLE_SHARE * nodes.timelines["observed_ns"]).any(axis=1)
        if matters.any():
            begins = np.minimum(0, nodes.timelines["begin_ns"] + moves[matters])
            finishes[matters] = self._finishes(weights[matters], begins)
        savings: Rows = self._step_ends(before) - self._step_ends(finishes)
        return savings

    def _baseline(self, holds_unseen: bool) -> Rows:
        holds_unseen &= bool(self._is_bare.any() or self._is_held.any())
        if holds_unseen not in self._baselines:
            weights = self._dag.in_order(self.weights(Scenario(holds_unseen=holds_unseen)))
            begins = self.nodes.timelines["begin_ns"]
            self._baselines[holds_unseen] = self._finishes(weights[None], begins)[0]
        return self._baselines[holds_unseen]

    def _finishes(self, weights: Rows, begins: Rows) -> Rows:
        roots, ends = self.chain_of[self.nodes.first], self.chain_of[self.nodes.last]
        finishes = self._dag.solve(weights, roots, begins, ends)
        return np.where(self.nodes.timelines["has_kernels"], finishes, 0)

    def _step_ends(self, finishes: Rows) -> Rows:
        return np.maximum.reduceat(finishes, self.nodes.step_starts, axis=1)

    @cached_property
    def _previous_timelines(self) -> Rows:
        """Return the same rank's step before, or the step itself if that is in another batch."""
        by_rank = np.argsort(dense_ids(self.nodes.timelines["rank"]), kind="stable")
        timelines = self.nodes.timelines[by_rank]
        follows = (np.diff(timelines["rank"]) == 0) & (np.diff(timelines["step"]) == 1)
        previous = np.arange(len(by_rank))
        previous[by_rank[1:][follows]] = by_rank[:-1][follows]
        return previous
