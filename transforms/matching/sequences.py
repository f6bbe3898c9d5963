"""Line up two ranks that run the same ops in the same order, from different points on.

An op's `place` counts it in its own capture. With a *shift* of n, the op at place p of rank `a` is
the one at place p + n of rank `b`. Equal names mean a shift of 0.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rankhouse.transforms.engine.arrays import Rows
from rankhouse.transforms.matching.ends import (
    TOGETHER_NS,
    Tie,
    closest_first,
    median,
    near_ends,
    overlap,
)

_NOISE_NS = 10_000  # ends that are closer than this are equally good
_APART_NS = 1_000_000
_UNLIKE_NS = 10**9  # how far apart two ops of different types count as
_FEWEST_TO_SEARCH = 3
_PROBE_LENGTH = 16
_MOST_LOSSES = 3


class _Fit(NamedTuple):
    shift: int
    offset_ns: int
    misfit_ns: float  # the geometric mean of the distances between paired ends


def tie_by_order(a: Rows, b: Rows) -> Tie | None:
    """Estimate the offset of b's clock, or return None if no shift makes the ends agree."""
    a, b = a[~a["is_rooted"]], b[~b["is_rooted"]]
    if not (len(a) and len(b)):
        return None
    # Clocks that agree by themselves are the likeliest case, and equal names the next.
    fits = [_fit(a, b, shift, has_offset=False) for shift in (0, *_shifts_by_clock(a, b))]
    fits = [fit for fit in fits if abs(fit.offset_ns) <= TOGETHER_NS]
    fits.append(_fit(a, b, 0, has_offset=True))
    if min(fit.misfit_ns for fit in fits) > 2 * _NOISE_NS:
        fits += [_fit(a, b, shift, has_offset=True) for shift in _shifts_by_rhythm(a, b)]
    shift, offset_ns, misfit_ns = _first_good(fits)
    in_stretches = _paired_in_stretches(a, b) if abs(offset_ns) > TOGETHER_NS else None
    if in_stretches and _misfit_ns(*in_stretches) <= 2 * misfit_ns:
        a, b = in_stretches
        offset_ns = median(b["end_ns"] - a["end_ns"])
    else:
        a, b = _paired(a, b, shift)
    agree = overlap(a, b, offset_ns) & (a["op_type"] == b["op_type"])
    if not agree.any() or agree.mean() < 0.5:
        return None
    distances = np.sort(np.abs(b["end_ns"] - a["end_ns"] - offset_ns))
    # The pair that gave the offset proves nothing, unless the clocks agree without one.
    proofs = distances[int(abs(offset_ns) > TOGETHER_NS) :]
    weight = np.log(np.maximum(1, _APART_NS / (proofs + _NOISE_NS))).sum()
    return Tie(offset_ns, median(distances), float(weight))


def match_in_order(a: Rows, b: Rows) -> tuple[Rows, Rows]:
    """Pair ops that are on one clock. Return the `row`s of the pairs, and those of refused ops.

    An op is refused if its turn comes with another that did not run at the same time.
    """
    shifts = (0, *_shifts_by_clock(a, b))
    shift = _first_good([_fit(a, b, shift, has_offset=False) for shift in shifts]).shift
    turn_a, turn_b = _paired(a, b, shift)
    alike = turn_a["op_type"] == turn_b["op_type"]
    in_turn = np.column_stack((turn_a["row"], turn_b["row"]))
    sure = alike & (np.abs(turn_a["end_ns"] - turn_b["end_ns"]) <= _APART_NS)
    if sure.sum() == min(len(a), len(b)):
        return in_turn, np.empty(0, np.int64)

    # After an op that one rank has lost, the turns are wrong, and only the ends can tell.
    rest_a, rest_b = (ops[~np.isin(ops["row"], in_turn[sure])] for ops in (a, b))
    by_end = closest_first([_alike_and_near(rest_a, rest_b)])
    is_left = ~sure & ~np.isin(in_turn, by_end).any(axis=1)
    is_left &= ~turn_a["is_guessed"]  # they need not be of one group
    possible = alike & (overlap(turn_a, turn_b) | turn_a["may_end_apart"])
    pairs = np.concatenate((in_turn[sure | (is_left & possible)], by_end))
    return pairs, in_turn[is_left & ~possible].ravel()


def _paired(a: Rows, b: Rows, shift: int) -> tuple[Rows, Rows]:
    _, i, j = np.intersect1d(a["place"] + shift, b["place"], True, return_indices=True)
    return a[i], b[j]


def _paired_in_stretches(a: Rows, b: Rows) -> tuple[Rows, Rows] | None:
    """Pair ops that end together as the clocks stand, if only a few losses break their order."""
    i, j = near_ends(a, b, TOGETHER_NS, each_side=1)
    breaks = np.count_nonzero(np.diff(b["place"][j] - a["place"][i]))
    is_whole = len(i) >= max(_FEWEST_TO_SEARCH, 0.9 * min(len(a), len(b)))
    return (a[i], b[j]) if is_whole and breaks <= _MOST_LOSSES else None


def _alike_and_near(a: Rows, b: Rows) -> tuple[Rows, Rows]:
    i, j = near_ends(a, b, _APART_NS)
    alike = a["op_type"][i] == b["op_type"][j]
    return a[i[alike]], b[j[alike]]


def _fit(a: Rows, b: Rows, shift: int, *, has_offset: bool) -> _Fit:
    a, b = _paired(a, b, shift)
    if not len(a):
        return _Fit(shift, 0, np.inf)
    offset_ns = median(b["end_ns"] - a["end_ns"])
    return _Fit(shift, offset_ns, _misfit_ns(a, b, offset_ns if has_offset else None))


def _misfit_ns(a: Rows, b: Rows, offset_ns: int | None = None) -> float:
    distances = np.abs(b["end_ns"] - a["end_ns"] - (offset_ns or 0))
    distances = np.where(a["op_type"] == b["op_type"], distances, _UNLIKE_NS)
    # The pair that gave the offset proves nothing. One bad pair is added, so that few prove little.
    distances = np.append(np.sort(distances)[int(offset_ns is not None) :], _APART_NS)
    return float(np.exp(np.log(distances + _NOISE_NS).mean()))


def _first_good(fits: Sequence[_Fit]) -> _Fit:
    """Take the first fit, unless a later one is clearly better."""
    least_ns = min(fit.misfit_ns for fit in fits)
    return next(fit for fit in fits if fit.misfit_ns <= 2 * least_ns)


def _shifts_by_clock(a: Rows, b: Rows) -> list[int]:
    """Return the commonest shifts between ops that end at one time."""
    a, b = _alike_and_near(a, b)
    shifts, counts = np.unique(b["place"] - a["place"], return_counts=True)
    return [int(shift) for shift in shifts[np.argsort(-counts, kind="stable")[:3]] if shift]


def _shifts_by_rhythm(a: Rows, b: Rows) -> Iterator[int]:
    """Find where each quarter of b recurs in a, by the times between ends, which need no clock."""
    fewest = min(len(a), len(b))
    if fewest < _FEWEST_TO_SEARCH:
        return
    length = max(_FEWEST_TO_SEARCH, min(8, fewest // 2), fewest // 4)
    probe = np.unique(np.linspace(0, length - 1, _PROBE_LENGTH).astype(np.int64))
    ends, starts = np.ascontiguousarray(a["end_ns"]), len(a) - length + 1
    for first in np.unique(np.linspace(0, len(b) - length, 4).astype(np.int64)):
        misses = np.zeros(starts, np.int64)
        for one, other, gap_ns in zip(
            probe, probe[1:], np.diff(b["end_ns"][first + probe]), strict=False
        ):
            misses += np.abs(ends[other : other + starts] - ends[one : one + starts] - gap_ns)
        yield int(b["place"][first] - a["place"][misses.argmin()])
