"""Write ranks, keys and long texts the same way in Prefect, the terminal and the report."""

import hashlib
import re
from collections.abc import Iterable
from itertools import groupby

_MOST_RANGES = 8
_LONGEST_TEXT = 4000


def as_ranges(numbers: Iterable[int], most_ranges: int = _MOST_RANGES) -> str:
    """Write numbers as `0-3, 7`, at a bounded length."""
    ranges = [
        [number for _, number in neighbours]
        for _, neighbours in groupby(
            enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0]
        )
    ]
    listed = (
        f"{own[0]}-{own[-1]}" if own[2:] else ", ".join(map(str, own))
        for own in ranges[:most_ranges]
    )
    rest = sum(map(len, ranges[most_ranges:]))
    return ", ".join(listed) + (f" and {rest:,} more" if rest else "")


def name_ranks(ranks: Iterable[int], noun: str = "rank", most_ranges: int = _MOST_RANGES) -> str:
    """Write `rank 5` or `ranks 0-3, 7`."""
    distinct = set(ranks)
    return f"{noun}{'' if len(distinct) == 1 else 's'} {as_ranges(distinct, most_ranges)}"


def shortened(text: str) -> str:
    """Leave out the middle of a text that is pages long. Its end often says what to do."""
    if len(text) <= _LONGEST_TEXT:
        return text
    half = _LONGEST_TEXT // 2
    return f"{text[:half]} ... {text[-half:]}"


def key_of(kind: str, name: str) -> str:
    """Make a key, which may hold only a-z, 0-9 and dashes. A digest keeps similar names apart."""
    words = "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:60].strip("-")
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:8]
    return "-".join(filter(None, (kind, words, digest)))


def job_page(job: str) -> str:
    """Return the path of a job's page within the site. Any name gives a safe one."""
    return f"{key_of('job', job)}/index.html"


def run_page(job: str, run: int) -> str:
    return f"{key_of('job', job)}/run-{run}.html"
