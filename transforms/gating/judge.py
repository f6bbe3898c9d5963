"""Judge a run's metrics. The thresholds are such that all together seldom raise a false alarm."""

import math
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple

from rankhouse.transforms.gating.series import ACCEPTED_AFTER, LEAST_RUNS, MOST_RUNS, Series, Usual

Key = tuple[str, str]  # metric and name

_MOST_OP_TYPES = 8
_LEAST_SHARE = 0.02
# By metric: the smallest rise that counts, and how many deviations a rise must exceed.
LEAST_RISE = {"step": 0.03, "phase": 0.03, "memory": 0.03, "op_type": 0.065}
_SIGMAS = {"step": 2.8, "phase": 3.1, "memory": 3.2, "op_type": 3.1}
_POOLED = ("phase", "op_type")
_ALIKE_NOISE = 1.4


class Measured(NamedTuple):
    value: float
    share: float = 1


class Judged(NamedTuple):
    metric: str
    name: str
    value: int
    outcome: str
    usual: int | None = None
    threshold: int | None = None
    noise: float | None = None
    began_run: int | None = None


class Verdict(NamedTuple):
    verdict: str
    reason: str | None
    history_runs: int
    began_run: int | None
    metrics: list[Judged]


class Judge:
    """Takes the whole runs of one setup, oldest first."""

    def __init__(self) -> None:
        self._series: dict[Key, Series] = defaultdict(Series)
        self._runs: list[int] = []
        self._earlier: deque[set[Key]] = deque(maxlen=MOST_RUNS)

    def judge(self, run: int, measured: Mapping[Key, Measured]) -> Verdict:
        measured = {key: own for key, own in measured.items() if own.value > 0}
        watched = _watched(measured)
        usual = {key: own for key in watched if (own := self._series[key].usual())}
        widths = _widths(usual)
        metrics = [
            self._judged(run, key, measured[key].value, usual.get(key), widths.get(key, 0))
            for key in watched
        ]
        # An op type that is small today needs a history for the day when it is not.
        for key in measured.keys() - set(watched):
            self._series[key].add(run, math.log(measured[key].value), "unjudged")
        history_runs, reason = len(self._earlier), self._why_not(measured, metrics)
        self._earlier.append(set(measured))
        self._runs.append(run)
        if began := [each.began_run for each in metrics if each.began_run is not None]:
            newest = max(began, key=self._runs.index)
            return Verdict("regression", None, history_runs, newest, metrics)
        return Verdict("cannot_judge" if reason else "passed", reason, history_runs, None, metrics)

    def _judged(
        self, run: int, key: Key, value: float, usual: Usual | None, width: float
    ) -> Judged:
        series, level = self._series[key], math.log(value)
        if usual is None:
            series.add(run, level, "unjudged")
            return Judged(*key, round(value), "unjudged")
        allowance, rise = series.allowance(usual, width), level - usual.level
        outcome = "regression" if rise > allowance else "improved" if rise < -width else "passed"
        series.add(run, level, outcome, width)
        usual_value, threshold = (round(math.exp(usual.level + more)) for more in (0, allowance))
        began = series.streak_began if outcome == "regression" else None
        return Judged(*key, round(value), outcome, usual_value, threshold, usual.noise, began)

    def _why_not(self, measured: Mapping[Key, Measured], metrics: Sequence[Judged]) -> str | None:
        if len(self._earlier) < LEAST_RUNS:
            return f"it needs {LEAST_RUNS} earlier runs like it, and has {len(self._earlier)}"
        # Runs that lack something must not at once make its absence usual.
        recent = [set(map(_subject, keys)) for keys in self._earlier]
        recent = recent[-(LEAST_RUNS + ACCEPTED_AFTER - 1) :]
        rows = (recent[first : first + LEAST_RUNS] for first in range(len(recent) - LEAST_RUNS + 1))
        usual = {subject for runs in rows for subject in set.intersection(*runs)}
        if missing := sorted(usual - {_subject(key) for key in measured}):
            return f"it has no {' and no '.join(missing)}, which the runs before it had"
        if all(m.outcome == "unjudged" for m in metrics if m.metric in ("step", "phase")):
            return f"fewer than {LEAST_RUNS} earlier runs have its kind of step"
        return None


def _subject(key: Key) -> str:
    metric, name = key
    return {"phase": f"{name} steps", "op_type": "kernels", "step": "steps without a phase"}.get(
        metric, name
    )


def _watched(measured: Mapping[Key, Measured]) -> list[Key]:
    op_types = [k for k, own in measured.items() if k[0] == "op_type" and own.share >= _LEAST_SHARE]
    op_types.sort(key=lambda key: (-measured[key].share, key))
    return sorted(key for key in measured if key[0] != "op_type") + op_types[:_MOST_OP_TYPES]


def _widths(usual: Mapping[Key, Usual]) -> dict[Key, float]:
    """Phases and op types of similar noise share one estimate, which is surer than their own."""
    deviations = [own.deviation for key, own in usual.items() if key[0] in _POOLED]
    pooled, widths = median(deviations or [0]), {}
    for (metric, name), own in usual.items():
        deviation, freedom, sigmas = own.deviation, own.runs - 1, _SIGMAS[metric]
        if metric in _POOLED and pooled / _ALIKE_NOISE <= deviation <= pooled * _ALIKE_NOISE:
            deviation, freedom = pooled, freedom * len(deviations)
        # The first term of Student's t against the normal distribution, for a short history.
        sigmas *= 1 + (sigmas**2 + 1) / (4 * freedom)
        by_noise = sigmas * deviation * math.sqrt(1 + 1 / own.runs)
        widths[metric, name] = max(math.log1p(LEAST_RISE[metric]), by_noise)
    return widths
