"""The history of one metric, in logarithms, so that differences are shares."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean, median, stdev
from typing import NamedTuple

LEAST_RUNS = 5
MOST_RUNS = 20
ACCEPTED_AFTER = 10  # regressions in a row, which then are the new normal
_SIGMAS_PER_MAD = 1.4826
_OUTLIER_SIGMAS = 4.5
_NO_OUTLIER = 0.06  # a run this near to the median always counts
_APART = math.sqrt(2)  # two single runs differ by that much more than one does from the mean


class Usual(NamedTuple):
    level: float
    deviation: float
    noise: float  # the deviation from one run to the next, which a slow drift does not inflate
    runs: int


@dataclass
class Series:
    """Values that stood out are kept apart, so that a regression does not excuse the next run."""

    history: list[float] = field(default_factory=list)
    streak: list[float] = field(default_factory=list)
    streak_outcome: str = "passed"
    streak_began: int | None = None

    def usual(self) -> Usual | None:
        if len(self.history) < LEAST_RUNS:
            return None
        middle = median(self.history)
        mad = median(abs(value - middle) for value in self.history)
        # The MAD alone is too rough an estimate, so it only says which runs to leave out.
        farthest = max(_OUTLIER_SIGMAS * _SIGMAS_PER_MAD * mad, _NO_OUTLIER)
        kept = [value for value in self.history if abs(value - middle) <= farthest]
        noise = math.sqrt(fmean((b - a) ** 2 for a, b in pairwise(kept)) / 2)
        return Usual(fmean(kept), stdev(kept), noise, len(kept))

    def allowance(self, usual: Usual, width: float) -> float:
        """A regression goes on until a run is nearer to the old level than to the new."""
        if self.streak_outcome != "regression":
            return width
        return min(width, max(0.6 * width, (median(self.streak) - usual.level) / 2))

    def add(self, run: int, value: float, outcome: str, width: float = 0) -> None:
        is_worse_again = (
            outcome == "regression" and value - median(self.streak or [value]) > _APART * width
        )
        if outcome != self.streak_outcome or is_worse_again:
            self.streak, self.streak_outcome, self.streak_began = [], outcome, run
        if outcome in ("passed", "unjudged"):
            self.history = [*self.history, value][-MOST_RUNS:]
            return
        self.streak.append(value)
        if len(self.streak) == (ACCEPTED_AFTER if outcome == "regression" else LEAST_RUNS):
            self._accept_streak(width)

    def _accept_streak(self, width: float) -> None:
        """Move the history to the streak's last level. Its earlier levels are not noise."""
        last = median(self.streak[-3:])
        level = fmean(value for value in self.streak if abs(value - last) <= width)
        shift = level - median(self.history)
        self.history = [value + shift for value in self.history]
        self.streak, self.streak_outcome = [], "passed"
