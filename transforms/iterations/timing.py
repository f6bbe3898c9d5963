"""Give the steps between some cuts their times."""

import numpy as np

from rankhouse.transforms.engine.arrays import Rows

_PAUSE_GAPS = 4  # times the median gap between steps
_USUAL_SCHEDULING_NS = 2_000_000  # assumed where every step is a prompt
_LONGEST_HICCUP_NS = 50_000_000


def gaps_before(work: Rows) -> Rows:
    """Return how long the device idled before each row."""
    busy_until = np.maximum.accumulate(work["end_ns"])
    return np.append(0, np.maximum(0, work["start_ns"][1:] - busy_until[:-1]))


def cuts_at_ranges(work: Rows, ranges: Rows) -> tuple[Rows, Rows]:
    """Cut where the work that each range launched begins. Also return the ranges that have work."""
    firsts = np.searchsorted(np.maximum.accumulate(work["launch_ns"]), ranges["start_ns"])
    has_work = firsts < np.append(firsts[1:], len(work))
    return np.append(firsts[has_work], len(work)), ranges[has_work]


def timed_steps(
    work: Rows, cuts: Rows, opened_by: Rows | None, *, is_serving: bool
) -> dict[str, Rows]:
    """The gap before a step is its preparing time, unless it is a pause, as between requests."""
    firsts, stepped = cuts[:-1], work[: cuts[-1]]
    start_ns, gaps = work["start_ns"][firsts], gaps_before(work)[firsts]
    spans = np.maximum.reduceat(stepped["end_ns"], firsts) - start_ns
    prefills, decodes = (
        np.logical_or.reduceat(stepped[kind], firsts) for kind in ("prefills", "decodes")
    )
    since_opened = np.zeros_like(gaps)
    if opened_by is not None:
        prefills, decodes = prefills | opened_by["prefills"], decodes | opened_by["decodes"]
        since_opened = np.maximum(0, start_ns - opened_by["start_ns"])

    # A server that has no request waits for a prompt, so only the other gaps show what is usual.
    may_have_waited = prefills & ~decodes
    busy_gaps = gaps[1:][~may_have_waited[1:]]
    usual_ns = (
        np.quantile(busy_gaps, 0.5, method="lower") if len(busy_gaps) else _USUAL_SCHEDULING_NS
    )
    hiccup_ns = min(np.median(spans) / 2, _LONGEST_HICCUP_NS if is_serving else np.inf)
    shortest_pause_ns = np.select([decodes, may_have_waited], [_LONGEST_HICCUP_NS, 0], hiccup_ns)
    is_pause = gaps > np.maximum(_PAUSE_GAPS * usual_ns, shortest_pause_ns)
    preparing_ns = np.where(is_pause, np.minimum(gaps, since_opened), gaps)
    return {
        "start_ns": start_ns,
        "end_ns": work["start_ns"][cuts[1:] - 1],
        "preparing_ns": preparing_ns,
        "host_ns": preparing_ns + spans,
    }
