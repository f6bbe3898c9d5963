"""What the most promising fixes give back when they are made together."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from rankhouse.transforms.engine.arrays import Rows
from rankhouse.transforms.replay.fixes import Fix
from rankhouse.transforms.replay.model import Model
from rankhouse.transforms.replay.scenario import Cut, Scenario

_SHOWN = 3
_TRIED = 5  # since a fix may be too small for its rule to fire, or the same as another
_LEAST_SHARE = 0.01


class JointPrices:
    """The fixes are chosen on a run's first batch of steps, and then priced on all."""

    def __init__(self) -> None:
        self._sets: list[frozenset[str]] | None = None
        self._totals: Counter[frozenset[str]] = Counter()

    def add(
        self,
        model: Model,
        fixes: Sequence[Fix],
        is_trusted: Rows,
        totals: Mapping[str, Mapping[str, int]],
    ) -> None:
        """`totals` has what each fix gives back alone and later, up to and with these steps."""
        if self._sets is None:
            observed_ns = model.nodes.timelines["observed_ns"]
            by_step = observed_ns[np.unique(model.nodes.step_of, return_index=True)[1]]
            promise_ns = {n: max(own["saving_ns"], own["later_ns"]) for n, own in totals.items()}
            self._sets = _sets_worth_trying(promise_ns, by_step[is_trusted].sum())
        for names in self._sets:
            if len(names) == 1:
                self._totals[names] = totals[min(names)]["saving_ns"]
                continue
            chosen = [fix for fix in fixes if fix.name in names]
            whole = [fix for fix in chosen if fix.share == 1]
            # A fix that gives back only a share of its scenario adds that share to the others.
            share = min((fix.share for fix in chosen), default=1)
            scenarios = [_joined(chosen), _joined(whole if share < 1 else [])]
            with_it, without = model.savings(scenarios)[:, is_trusted].sum(axis=1)
            self._totals[names] += round(without + share * (with_it - without))

    def rows(self, steps: int) -> Iterator[dict[str, object]]:
        """Yield the rows of `_joint_savings`."""
        for names in self._sets or ():
            # Evening out the work can undo another fix in the replay. In a real job it would not.
            total_ns = max(ns for some, ns in self._totals.items() if some <= names)
            yield {"fixes": sorted(names), "saving_ns": max(0, round(total_ns / steps))}


def _sets_worth_trying(promise_ns: Mapping[str, int], steps_ns: int) -> list[frozenset[str]]:
    names = [
        name
        for name in sorted(promise_ns, key=lambda name: (-promise_ns[name], name))
        if promise_ns[name] >= _LEAST_SHARE * steps_ns and not name.startswith("role ")
    ]
    return [
        frozenset(chosen)
        for size in range(1, _SHOWN + 1)
        for chosen in combinations(names[:_TRIED], size)
    ]


def _joined(fixes: Sequence[Fix]) -> Scenario:
    """Rules may claim the same time of a kernel, which then counts once."""
    claims = [cut for fix in fixes if not fix.is_imbalance for cut in fix.scenario.work]
    scenario = sum((fix.scenario for fix in fixes), Scenario())
    if len(claims) < 2:
        return scenario
    largest = np.zeros(1 + max(cut.places.max(initial=0) for cut in claims))
    for cut in claims:
        largest[cut.places] = np.maximum(largest[cut.places], cut.ns)
    others = [cut for fix in fixes if fix.is_imbalance for cut in fix.scenario.work]
    return replace(scenario, work=(*others, Cut.of(largest)))
