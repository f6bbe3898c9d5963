"""What a replay is asked to change."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rankhouse.transforms.engine.arrays import Rows


class Cut(NamedTuple):
    """Time taken from some nodes or collectives. A negative amount is added."""

    places: Rows
    ns: Rows

    @classmethod
    def of(cls, amounts: Rows) -> "Cut":
        """Keep the amounts that are not zero."""
        places = np.flatnonzero(amounts).astype(np.int32)
        return cls(places, np.rint(amounts[places]).astype(np.int64))


@dataclass(frozen=True)
class Scenario:
    work: tuple[Cut, ...] = ()  # by node
    lag: tuple[Cut, ...] = ()  # by node
    transit: tuple[Cut, ...] = ()  # by collective
    unseen_wait: tuple[Cut, ...] = ()  # by collective
    # Nobody waits for another stage in a point-to-point op.
    no_p2p_waits: bool = False
    # Ranks whose kernels were not recorded keep their pace. Otherwise they gain as the others do.
    holds_unseen: bool = field(default=True, kw_only=True)

    def __add__(self, other: "Scenario") -> "Scenario":
        return Scenario(
            self.work + other.work,
            self.lag + other.lag,
            self.transit + other.transit,
            self.unseen_wait + other.unseen_wait,
            self.no_p2p_waits or other.no_p2p_waits,
            holds_unseen=self.holds_unseen and other.holds_unseen,
        )

    @property
    def changes_nothing(self) -> bool:
        cuts = (*self.work, *self.lag, *self.transit, *self.unseen_wait)
        return not (self.no_p2p_waits or any(len(cut.places) for cut in cuts))


def after(values: Rows, cuts: tuple[Cut, ...]) -> Rows:
    """Return what the cuts leave. Without any, that is the array itself and not a copy."""
    if not cuts:
        return values
    left = values.copy()
    for cut in cuts:
        left[cut.places] -= cut.ns
    return np.maximum(left, 0, out=left)
