"""Turn what the diagnosis found into scenarios.

Each fix takes from what the ones before it have left. So the general ones, such as evening out the
work, do not claim what a straggler or a particular rule explains, and fixes can be combined.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rankhouse.transforms.engine.arrays import Rows, dense_ids, starts_of_runs
from rankhouse.transforms.replay.launches import DEVICE_GAP_NS
from rankhouse.transforms.replay.model import Model
from rankhouse.transforms.replay.scenario import Cut, Scenario, after

# Where no kernel stands out against its peers, all give up the same share.
_EVERY_NODE = 0.001


class Fix(NamedTuple):
    name: str
    scenario: Scenario
    is_imbalance: bool = False  # it makes ranks wait for each other, so it can hide another fix
    share: float = 1  # of the scenario's saving, that the fix gives back


class Findings(NamedTuple):
    """What is to be fixed in a batch. The keys begin with the name of the fix."""

    suspects: Mapping[tuple[str, str], Rows]  # and the cause. Rows of _suspects
    spans: Mapping[tuple[str, str], Rows]  # and what it shortens. Rows of _fix_spans


def fixes_for(model: Model, findings: Findings) -> list[Fix]:
    return list(_Fixer(model, findings).fixes())


class _Fixer:
    def __init__(self, model: Model, findings: Findings) -> None:
        self._model, self._nodes, self._findings = model, model.nodes, findings
        self._timelines, self._timeline = model.nodes.timelines, model.nodes["timeline"]
        self._work, self._lag, self._transit = model.work, model.lag, model.collectives.transit

    def fixes(self) -> Iterator[Fix]:
        for (name, cause), rows in self._findings.suspects.items():
            yield self._taken(Fix(name, self._straggler(cause, rows), is_imbalance=True))
        if self._model.is_pinned.any():
            waits = Cut.of(self._model.collectives.unseen_wait * self._model.is_pinned)
            # Its neighbours in a pipeline wait for it too.
            scenario = _job_wide(unseen_wait=waits, transit=self._waits_without_partner())
            yield Fix("absent ranks", scenario, is_imbalance=True)
        # Rules may claim the same time, so none takes from another.
        ruled = [
            Fix(name, self._without_spans(shortens, rows), is_imbalance=name == "slow_link")
            for (name, shortens), rows in self._findings.spans.items()
        ]
        # Kernels that are slow on every rank are no reason for the work to be uneven.
        yield from (fix if fix.scenario.work else self._taken(fix) for fix in ruled)
        if np.ptp(self._timelines["rank"]):
            for name, evened in (
                ("expert_imbalance", self._even_experts),
                ("uneven_work", self._even_ranks),
                ("stage_imbalance", self._even_stages),
            ):
                scenario = _job_wide(work=Cut.of(self._work - evened()))
                yield self._taken(Fix(name, scenario, is_imbalance=True))
        yield from self._communication()
        yield Fix("host_bound", _job_wide(lag=Cut.of(self._host_delays())))

    def _taken(self, fix: Fix) -> Fix:
        self._work = after(self._work, fix.scenario.work)
        self._lag = after(self._lag, fix.scenario.lag)
        self._transit = after(self._transit, fix.scenario.transit)
        return fix

    def _by_timeline(self, rows: Rows, column: str) -> Rows:
        values = np.zeros(len(self._timelines))
        values[np.searchsorted(self._timelines["timeline"], rows["timeline"])] = rows[column]
        return values

    def _sums(self, values: Rows) -> Rows:
        return np.add.reduceat(values, self._nodes.first)

    @cached_property
    def _slots(self) -> Rows:
        """Give the k-th node of a name one number, on every rank of a stage and in every step."""
        labels = dense_ids(self._nodes["label"])
        by_label = np.argsort(labels.astype(np.min_scalar_type(labels.max())), kind="stable")
        is_first = starts_of_runs(labels[by_label]) | starts_of_runs(self._timeline[by_label])
        places, turn = np.arange(len(labels), dtype=np.int32), np.empty_like(labels)
        turn[by_label] = places - np.maximum.accumulate(np.where(is_first, places, 0))
        return dense_ids(labels, turn, self._timelines["stage"][self._timeline])

    @cached_property
    def _peers(self) -> Rows:
        """Give the nodes of one slot and step one number."""
        return dense_ids(self._slots, self._nodes.step_of[self._timeline])

    @cached_property
    def _is_healthy(self) -> Rows:
        """By node."""
        is_healthy = self._timelines["has_kernels"].copy()
        for rows in self._findings.suspects.values():
            is_healthy &= ~np.isin(self._timelines["timeline"], rows["timeline"])
        return is_healthy[self._timeline]

    def _straggler(self, cause: str, rows: Rows) -> Scenario:
        """Take each step's excess from the nodes that are longer than on the healthy peers."""
        excess = self._by_timeline(rows, "excess_ns")
        has_kernels = self._timelines["has_kernels"]
        waits = self._waits_for(excess * ~has_kernels)
        own = (
            self._faster_kernels(excess * has_kernels)
            if cause == "compute"
            else self._faster_host(excess * has_kernels)
        )
        return own + _job_wide(unseen_wait=waits) if len(waits.places) else own

    def _surplus(self, values: Rows) -> Rows:
        usual = _means(self._peers, values, self._is_healthy)
        surplus: Rows = np.maximum(0, values - usual) + _EVERY_NODE * values
        return surplus

    def _faster_kernels(self, excess: Rows) -> Scenario:
        # The excess was measured without these kernels, which are taken to be slower in proportion.
        is_extra = self._nodes["is_expert"] | self._nodes["is_own_part"]
        surplus = self._surplus(self._work) * ~is_extra
        surplus *= _ratio(excess, self._sums(surplus))[self._timeline]
        slowness = np.minimum(1, _ratio(excess, self._timelines["work_ns"]))
        surplus[is_extra] = self._work[is_extra] * slowness[self._timeline[is_extra]]

        # Any kernel that communicates also computes, which counts as transit where it came last.
        last_op = self._model.collectives.last_op
        last = self._nodes.ops["node"][last_op]
        usual = _means(self._peers[last], self._transit, self._is_healthy[last])
        slower = np.clip(self._transit - usual, 0, self._transit * slowness[self._timeline[last]])
        slower *= self._nodes.ops["is_fused"][last_op] & (usual > 0)
        return Scenario(work=(Cut.of(np.minimum(surplus, self._work)),), transit=(Cut.of(slower),))

    def _faster_host(self, excess: Rows) -> Scenario:
        surplus = np.minimum(self._lag, self._surplus(self._lag))
        # One delay can be the lag of a node in each stream.
        busy_until = np.roll(np.maximum.accumulate(self._nodes["end"]), 1)
        idle = np.clip(self._nodes["start"] - busy_until, 0, surplus)
        surplus *= np.minimum(1, _ratio(excess, self._sums(idle)))[self._timeline]
        return Scenario(lag=(Cut.of(surplus),))

    def _waits_for(self, excess: Rows) -> Cut:
        """Take the excess of ranks that have no kernels from the others' waits for them."""
        collectives = self._model.collectives
        step = self._timelines["step"][self._timeline[self._nodes.ops["node"][collectives.last_op]]]
        cuts = np.zeros(len(step))
        for late, own in zip(self._timelines[excess > 0], excess[excess > 0], strict=True):
            is_for_it = (self._model.awaited_rank == late["rank"]) & (step == late["step"])
            waits = collectives.unseen_wait * is_for_it
            cuts += waits * min(1, own / max(1, waits.sum()))
        return Cut.of(cuts)

    def _without_spans(self, shortens: str, rows: Rows) -> Scenario:
        nodes, model = self._nodes, self._model
        timeline = np.searchsorted(self._timelines["timeline"], rows["timeline"])
        starts, ends = (rows[name] + nodes.shift[timeline] for name in ("start_ns", "end_ns"))
        holds = not rows["is_job_wide"][0]
        if shortens == "idle":
            covered = _covered(starts, ends, nodes["start"])
            covered -= _covered(starts, ends, nodes["start"] - model.lag)
            cut = Cut.of(covered * self._by_timeline(rows, "share")[self._timeline])
            return Scenario(lag=(cut,), holds_unseen=holds)

        # Such a span ends with the kernel or the op that it shortens.
        ends, which = np.unique(ends, return_inverse=True)
        lengths = np.bincount(which, rows["end_ns"] - rows["start_ns"])
        place = np.searchsorted(ends, nodes["end"]) % len(ends)
        cuts = np.where(ends[place] == nodes["end"], lengths[place], 0)
        if shortens == "computing":
            # A slow device is not the fault of its kernels.
            cuts = np.clip(cuts - (model.work - self._work), 0, self._work)
            return Scenario(work=(Cut.of(cuts),), holds_unseen=holds)
        longest = np.zeros(len(self._transit))
        np.maximum.at(longest, model.collectives.of_op, cuts[nodes.ops["node"]])
        return _job_wide(transit=Cut.of(np.minimum(longest, model.collectives.transit)))

    def _even_experts(self) -> Rows:
        experts = np.flatnonzero(self._nodes["is_expert"])
        if not len(experts):
            return self._work
        evened = self._work.astype(float)
        evened[experts] = _means(self._peers[experts], self._work[experts])
        return evened

    def _even_ranks(self) -> Rows:
        """Give each kernel the mean of its slot, and each rank the mean work of its stage."""
        evened = _means(self._slots, self._work)
        evened *= _ratio(self._stage_means(), self._sums(evened))[self._timeline]
        return evened

    def _stage_means(self) -> Rows:
        peers = dense_ids(self._nodes.step_of, self._timelines["stage"])
        return _means(peers, self._sums(self._work), self._timelines["has_kernels"])

    def _even_stages(self) -> Rows:
        if not np.ptp(self._timelines["stage"]):
            return self._work
        own, has_kernels = self._stage_means(), self._timelines["has_kernels"]
        peers = dense_ids(self._nodes.step_of, self._timelines["stage"])
        one_vote = _ratio(has_kernels, np.bincount(peers, has_kernels)[peers])
        scale = _ratio(_means(self._nodes.step_of, own, one_vote), own)
        evened: Rows = scale[self._timeline] * self._work
        return evened

    def _waits_without_partner(self) -> Cut:
        """Where its partner was not recorded, all of an op between stages but the transfer."""
        collectives = self._model.collectives
        joins_stages = self._nodes.ops["joins_stages"][collectives.last_op]
        is_alone = joins_stages & (np.bincount(collectives.of_op) == 1)
        quickest_ns = self._transit[joins_stages].min(initial=self._transit.max())
        return Cut.of((self._transit - quickest_ns) * is_alone)

    def _communication(self) -> Iterator[Fix]:
        collectives, ops = self._model.collectives, self._nodes.ops
        joins_stages, is_fused, role = (
            ops[name][collectives.last_op] for name in ("joins_stages", "is_fused", "role")
        )
        if joins_stages.any():
            unseen = collectives.unseen_wait * ~self._model.is_pinned
            scenario = Scenario(
                transit=(self._waits_without_partner(),),
                unseen_wait=(Cut.of(unseen * joins_stages),),
                no_p2p_waits=True,
                holds_unseen=False,
            )
            # Twice the micro-batches, or twice the chunks, halve the time to fill and to drain.
            yield self._taken(Fix("pipeline_bubble", scenario, share=0.5))
        transfers = self._transit * ~is_fused
        yield Fix("exposed_communication", _job_wide(transit=Cut.of(transfers)))
        for own in np.unique(role[transfers > 0]).tolist():
            yield Fix(f"role {own}", _job_wide(transit=Cut.of(transfers * (role == own))))

    def _host_delays(self) -> Rows:
        is_hosts = ~self._nodes["has_launch"]
        if self._model.launches:
            is_hosts |= self._model.launches.is_starved
        is_hosts &= self._timelines["has_kernels"][self._timeline]
        delays = self._lag - DEVICE_GAP_NS
        delays[self._nodes.first + 1] -= self._timelines["stray_ns"]
        return np.where(is_hosts, np.maximum(0, delays), 0)


def _job_wide(**cuts: Cut) -> Scenario:
    """A change that the ranks which were not recorded get too."""
    work, lag, transit, unseen_wait = (
        (cuts[part],) if part in cuts else () for part in ("work", "lag", "transit", "unseen_wait")
    )
    return Scenario(work, lag, transit, unseen_wait, holds_unseen=False)


def _ratio(numerators: Rows, denominators: Rows) -> Rows:
    ratio: Rows = np.divide(
        numerators, denominators, np.zeros(len(numerators)), where=denominators > 0
    )
    return ratio


def _means(groups: Rows, values: Rows, weights: Rows | None = None) -> Rows:
    """Give each value the mean of its group; 0 if the group has no weight."""
    sums = np.bincount(groups, values if weights is None else values * weights)
    return _ratio(sums, np.bincount(groups, weights))[groups]


def _covered(starts: Rows, ends: Rows, times: Rows) -> Rows:
    """Return how much of all time up to each instant some span covers."""
    order = np.argsort(starts)
    ends = np.maximum.accumulate(ends[order])
    starts = np.maximum(starts[order], np.append(0, ends[:-1]))
    totals = np.append(0, np.cumsum(ends - starts))
    begun = np.searchsorted(starts, times)
    covered: Rows = totals[begun] - np.maximum(0, np.append(0, ends)[begun] - times)
    return covered
