"""How the report and the comparison name the parts of a step, and write numbers and ranks."""

from collections.abc import Iterable
from itertools import groupby

STEP_PARTS = {
    "preparing_ns": "preparing",
    "computing_ns": "computing",
    "exposed_communication_ns": "exposed communication",
    "free_ns": "free",
    "tail_ns": "tail",
}
_MOST_RANGES = 8


def duration(ns: float, sign: str = "") -> str:
    """Write a time in the unit that suits it. A `sign` of "+" marks it as a change."""
    if abs(ns) >= 1e10:
        return f"{ns / 1e9:{sign},.1f} s"
    if abs(ns) >= 1e6:
        return f"{ns / 1e6:{sign},.1f} ms"
    return f"{ns / 1e3:{sign}z.1f} µs" if ns else "0"


def percent(share: float, sign: str = "") -> str:
    return f"{share:{sign}z.{2 if 0 < abs(share) < 0.001 else 1}%}"


def name_ranks(ranks: Iterable[int]) -> str:
    """Write `rank 5` or `ranks 0-3, 7`, at a bounded length."""
    ordered = sorted(set(ranks))
    ranges = [
        [rank for _, rank in neighbours]
        for _, neighbours in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])
    ]
    listed = ", ".join(
        f"{own[0]}-{own[-1]}" if len(own) > 2 else ", ".join(map(str, own))
        for own in ranges[:_MOST_RANGES]
    )
    rest = sum(map(len, ranges[_MOST_RANGES:]))
    noun = "rank" if len(ordered) == 1 else "ranks"
    return f"{noun} {listed}" + (f" and {rest:,} more" if rest else "")
