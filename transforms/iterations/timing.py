"""Give the steps between some cuts their times."""

import numpy as np

from rankhouse.transforms.engine.arrays import Rows

_PAUSE_GAPS = 4  # times the median gap between steps
_LONGEST_SCHEDULING_NS = 50_000_000


def gaps_before(work: Rows) -> Rows:
    """Return how long the device idled before each row."""
    busy_until = np.maximum.accumulate(work["end_ns"])
    return np.append(0, np.maximum(0, work["start_ns"][1:] - busy_until[:-1]))


def cuts_at_ranges(work: Rows, starts_ns: Rows) -> tuple[Rows, Rows]:
    """Cut where the work that each range launched begins. Also return those ranges' starts."""
    firsts = np.searchsorted(np.maximum.accumulate(work["launch_ns"]), starts_ns)
    has_work = firsts < np.append(firsts[1:], len(work))
    return np.append(firsts[has_work], len(work)), starts_ns[has_work]


def timed_steps(
    work: Rows, cuts: Rows, opened_ns: Rows | None, *, is_serving: bool
) -> dict[str, Rows]:
    """The gap before a step is its preparing time, unless it is a pause, as between requests."""
    firsts = cuts[:-1]
    start_ns, gaps = work["start_ns"][firsts], gaps_before(work)[firsts]
    spans = np.maximum.reduceat(work["end_ns"][: cuts[-1]], firsts) - start_ns
    usual_gap_ns = np.quantile(gaps[1:], 0.5, method="lower") if len(gaps) > 1 else 0
    longest_ns = max(_PAUSE_GAPS * usual_gap_ns, np.median(spans) / 2)
    is_pause = gaps > (min(longest_ns, _LONGEST_SCHEDULING_NS) if is_serving else longest_ns)
    since_opened = np.zeros_like(gaps) if opened_ns is None else np.maximum(0, start_ns - opened_ns)
    preparing_ns = np.where(is_pause, np.minimum(gaps, since_opened), gaps)
    return {
        "start_ns": start_ns,
        "end_ns": work["start_ns"][cuts[1:] - 1],
        "preparing_ns": preparing_ns,
        "host_ns": preparing_ns + spans,
    }
