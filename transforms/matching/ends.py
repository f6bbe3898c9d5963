"""Compare the ends of two ranks' ops, whatever their order."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rankhouse.transforms.engine.arrays import Rows

# On one host, the members of a real collective end within about 50 us.
TOGETHER_NS = 200_000
_SLACK_NS = 500_000
_MOST_DRIFT = 1e-4  # between two free-running clocks
_PROBES = 64
_VOTE_REACHES_NS = (12_500, 25_000, 50_000, 100_000)


class Tie(NamedTuple):
    """Evidence of how far one rank's clock is ahead of another's."""

    offset_ns: int
    error_ns: int
    weight: float  # about ln(1 / the chance that the ends agree so well by accident)


def median(values: Rows) -> int:
    """The lower median, which stays an integer."""
    middle = (len(values) - 1) // 2
    return int(np.partition(values, middle)[middle])


def overlap(a: Rows, b: Rows, offset_ns: int = 0) -> Rows:
    """Tell which pairs run at one time. No member of an op can end before another has begun."""
    slack_ns = _SLACK_NS + (_MOST_DRIFT * np.ptp(a["end_ns"]) if len(a) else 0)
    later_start = np.maximum(a["start_ns"], b["start_ns"] - offset_ns)
    gap_ns: Rows = later_start - np.minimum(a["end_ns"], b["end_ns"] - offset_ns)
    return gap_ns <= slack_ns


def near_ends(a: Rows, b: Rows, reach_ns: int, each_side: int = 2) -> tuple[Rows, Rows]:
    """Return the indices in `a` and in `b` of the pairs that end nearest to each other."""
    by_end = np.argsort(b["end_ns"], kind="stable")
    around = np.searchsorted(b["end_ns"][by_end], a["end_ns"])[:, None]
    around = around + np.arange(-each_side, each_side)
    i, side = np.nonzero((around >= 0) & (around < len(b)))
    j = by_end[around[i, side]]
    is_near = np.abs(b["end_ns"][j] - a["end_ns"][i]) <= reach_ns
    return i[is_near], j[is_near]


def closest_first(candidates: Iterable[tuple[Rows, Rows]]) -> Rows:
    """Choose among pairs of ops so that none is in two. Return the `row` of both ops of each."""
    gaps_and_rows = [
        np.column_stack((np.abs(a["end_ns"] - b["end_ns"]), a["row"], b["row"]))
        for a, b in candidates
    ]
    pairs = np.concatenate([np.empty((0, 3), np.int64), *gaps_and_rows])
    taken: set[int] = set()
    chosen = []
    for one, other in pairs[np.argsort(pairs[:, 0], kind="stable"), 1:].tolist():
        if one not in taken and other not in taken:
            taken.update((one, other))
            chosen.append((one, other))
    return np.array(chosen, np.int64).reshape(-1, 2)


def tie_by_vote(a: Rows, b: Rows) -> Tie | None:
    """Find the offset at which most ends coincide, where only some ops of each are the other's."""
    probes = a["end_ns"][np.unique(np.linspace(0, len(a) - 1, _PROBES).astype(np.int64))]
    offsets = np.sort(b["end_ns"][None, :] - probes[:, None], axis=None)
    # A pair of ends votes once for each reach that it is within.
    scores = np.log(2) * sum(
        np.searchsorted(offsets, offsets + reach_ns, "right")
        - np.searchsorted(offsets, offsets - reach_ns)
        for reach_ns in _VOTE_REACHES_NS
    )
    without_offset = np.where(np.abs(offsets) <= TOGETHER_NS, scores, 0)
    clocks_agree = 2 * without_offset.max() >= scores.max()
    best = (without_offset if clocks_agree else scores).argmax()
    distances = np.abs(offsets - offsets[best])
    agreeing = offsets[distances <= TOGETHER_NS // 2]
    if not clocks_agree and len(agreeing) < max(4, len(probes) / 4):
        return None
    # Micro-batches repeat, so an offset that is one off fits almost as well. Only the lead counts.
    rival = 0 if clocks_agree else scores[distances > 2 * TOGETHER_NS].max(initial=0)
    offset_ns = median(agreeing)
    return Tie(offset_ns, median(np.abs(agreeing - offset_ns)), float(scores[best] - rival))
