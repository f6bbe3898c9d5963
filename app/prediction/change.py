"""The question that `whatif` asks, and its answer."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from rankhouse.flows.options import UsageError

_MOST_RANKS = 1_000_000


@dataclass(frozen=True)
class Prediction:
    """The mean step of a run: as it was, as the replay gives it, and as it would be."""

    job: str
    run: int
    steps: int  # the trusted steps, over which the means are taken
    observed_ns: int
    replayed_ns: int
    predicted_ns: int
    saving_ns: int  # negative if the step gets longer
    notes: tuple[str, ...]  # what limits the prediction


@dataclass(frozen=True)
class Change:
    """The first four fields select what changes. If they are empty, everything does."""

    ranks: tuple[int, ...]
    op_types: tuple[str, ...]
    modules: tuple[str, ...]
    roles: tuple[str, ...]
    speedup: float | None
    even: bool
    no_host_delay: bool

    def __post_init__(self) -> None:
        if self.speedup is not None and not self.speedup >= 0.001:
            raise UsageError(f"--speedup is a factor from 0.001, such as 1.5, not {self.speedup:g}")
        changes_work = self.speedup is not None or self.even
        if (self.op_types or self.modules or self.roles) and not changes_work:
            raise UsageError("--op-type, --module and --role only select: add --speedup or --even")
        if self.ranks and not (changes_work or self.no_host_delay):
            raise UsageError("--ranks only selects: add --speedup, --even or --no-host-delay")


def parse_ranks(ranks: str | int | Iterable[int] | None) -> tuple[int, ...]:
    """Read `1,4-7`, a number, or several numbers."""
    if ranks is None:
        return ()
    found: set[int] = set()
    if isinstance(ranks, str):
        for item in ranks.split(","):
            ends = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?", item)
            own = range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else ()
            if not 0 < len(own) <= _MOST_RANKS:
                raise UsageError(f"expected ranks such as 1,4-7, found {ranks!r}")
            found.update(own)
    else:
        found.update(map(int, ranks if isinstance(ranks, Iterable) else [ranks]))
    if not found:
        raise UsageError("the list of ranks is empty")
    return tuple(sorted(found))


def parse_names(names: str | Iterable[str] | None, what: str) -> tuple[str, ...]:
    """Read one name or several."""
    if names is None:
        return ()
    listed = tuple(name.strip() for name in ([names] if isinstance(names, str) else names))
    if not (listed and all(listed)):
        raise UsageError(f"the {what} is empty")
    return listed
