"""Write lists of ranks the same way in task names, artifacts, the terminal and the report."""

from collections.abc import Iterable
from itertools import groupby

_MOST_RANGES = 8


def as_ranges(numbers: Iterable[int]) -> str:
    """Write numbers as `0-3, 7`, at a bounded length."""
    ranges = [
        [number for _, number in neighbours]
        for _, neighbours in groupby(
            enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0]
        )
    ]
    listed = (
        f"{own[0]}-{own[-1]}" if own[2:] else ", ".join(map(str, own))
        for own in ranges[:_MOST_RANGES]
    )
    rest = sum(map(len, ranges[_MOST_RANGES:]))
    return ", ".join(listed) + (f" and {rest:,} more" if rest else "")


def name_ranks(ranks: Iterable[int], noun: str = "rank") -> str:
    """Write `rank 5` or `ranks 0-3, 7`."""
    distinct = set(ranks)
    return f"{noun}{'' if len(distinct) == 1 else 's'} {as_ranges(distinct)}"
