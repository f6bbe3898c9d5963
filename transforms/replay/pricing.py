"""Add up what each fix gives back over the trusted steps of a run, alone and after the others."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from rankhouse.transforms.engine.arrays import Rows
from rankhouse.transforms.replay.critical_path import CriticalPath, Part
from rankhouse.transforms.replay.fixes import Fix
from rankhouse.transforms.replay.joint import JointPrices
from rankhouse.transforms.replay.model import Model
from rankhouse.transforms.replay.scenario import Scenario

# These exist in every job of several ranks, if only as noise.
_ALWAYS_TRIED = ("expert_imbalance", "uneven_work", "stage_imbalance")


class Prices:
    def __init__(self) -> None:
        self.steps = 0
        self.joint = JointPrices()
        self.by_step: list[dict[str, object]] = []  # the rows of `_step_savings`
        self._balanced_ns = 0.0  # the saving of all the fixes of imbalances together
        self._totals: dict[str, Counter[str]] = defaultdict(Counter)
        self._imbalances: set[str] = set()

    def add(self, model: Model, path: CriticalPath, fixes: Sequence[Fix], is_trusted: Rows) -> None:
        imbalances = [f for f in fixes if f.is_imbalance and not f.scenario.changes_nothing]
        has_culprit = any(fix.name not in _ALWAYS_TRIED for fix in imbalances)

        # A set of names stands for those fixes made together.
        balanced = frozenset(fix.name for fix in imbalances)
        before = {
            fix.name: balanced - {fix.name} if has_culprit or fix.is_imbalance else frozenset()
            for fix in fixes
        }
        wanted = {balanced}
        for name, made in before.items():
            wanted |= {frozenset([name]), made, made | {name}}
        scenarios = [
            sum((fix.scenario for fix in fixes if fix.name in names), Scenario())
            for names in wanted
        ]
        by_step = dict(zip(wanted, model.savings(scenarios)[:, is_trusted], strict=True))
        saving = {names: int(own.sum()) for names, own in by_step.items()}
        steps = np.unique(model.nodes.timelines["step"])[is_trusted].tolist()

        self.steps += int(is_trusted.sum())
        self._balanced_ns += saving[balanced]
        self._imbalances |= {fix.name for fix in fixes if fix.is_imbalance}
        unexplained = path.duration * is_trusted[path.step]
        for fix in fixes:
            made = before[fix.name]
            self._totals[fix.name].update(
                saving_ns=round(fix.share * saving[frozenset([fix.name])]),
                later_ns=round(fix.share * (saving[made | {fix.name}] - saving[made])),
                explained_ns=_explain(fix.scenario, path, unexplained),
            )
            self.by_step += [
                {"fix": fix.name, "step": step, "saving_ns": round(fix.share * int(ns))}
                for step, ns in zip(steps, by_step[frozenset([fix.name])], strict=True)
            ]
        self.joint.add(model, fixes, is_trusted, self._totals)

    def rows(self) -> Iterator[dict[str, object]]:
        """Yield the rows of `_savings`, for the mean step."""
        for name, totals in self._totals.items():
            is_imbalance = name in self._imbalances
            together_ns = self._balanced_ns + (0 if is_imbalance else totals["later_ns"])
            figures = {**totals, "together_ns": together_ns}
            means = {column: max(0, round(ns / self.steps)) for column, ns in figures.items()}
            yield {"fix": name, "is_imbalance": is_imbalance, **means}


def _explain(scenario: Scenario, path: CriticalPath, unexplained: Rows) -> int:
    """Take the idle time and communication that a fix removes out of `unexplained`, and sum it."""
    total_ns = 0
    for part, places, cuts in (
        (Part.LAG, path.node, scenario.lag),
        (Part.TRANSIT, path.collective, scenario.transit),
        (Part.UNSEEN_WAIT, path.collective, scenario.unseen_wait),
    ):
        pieces = np.flatnonzero(path.part == part)
        for cut in (cut for cut in cuts if len(cut.places)):
            found = np.searchsorted(cut.places, places[pieces]) % len(cut.places)
            amounts = cut.ns[found] * (cut.places[found] == places[pieces])
            taken = np.clip(amounts, 0, unexplained[pieces])
            unexplained[pieces] -= taken
            total_ns += int(taken.sum())
    return total_ns
