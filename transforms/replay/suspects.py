"""Find the ranks that take longer than their peers over their own work, or idle longer.

Time in communication never counts, so a rank that only waited is no suspect. Whether a suspect
holds anybody up is for the replay to say.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rankhouse.transforms.engine.arrays import Rows, split_by


class _Measure(NamedTuple):
    cause: str
    column: str
    steady_share: float  # of the step, by which a rank must usually exceed its peers
    one_step_share: float  # or in one step


_WORK = _Measure("compute", "work_ns", 0.03, 0.05)
_IDLE = _Measure("host", "idle_ns", 0.05, 0.10)
_SIGMAS = 6
_MOST_STEPS = 0.75
_FEWEST_HEALTHY = 1 / 8  # of the ranks
_QUIETER_BY = 1.5  # how much less, by chance, the quieter half of the ranks varies
# Where the work varies by more than this share of the step, it is uneven and no step stands out.
_QUIET_SHARE = 0.02
_SLOW_STAGE = 1.1
# Ranks whose excess is at least this share of the next one's are taken to have one cause.
_ALIKE = 0.8


class Straggler(NamedTuple):
    """Ranks with one cause."""

    cause: str  # compute, host or unexplained
    pattern: str  # steady, some_steps or rotating
    rows: Rows  # their rows of _rank_loads
    excess_ns: Rows  # by row


def find_stragglers(loads: Rows) -> Iterator[Straggler]:
    """Take the rows of `_rank_loads` of one run."""
    loads = loads[loads["has_figures"]]
    if len(np.unique(loads["rank"])) < 2:
        return
    loads = loads[np.argsort(loads["stage"], kind="stable")]
    stages = split_by(loads, ["stage"])
    steady, spikes = _joined(_compare(stage, _WORK, np.zeros(len(stage))) for stage in stages)
    steady = _or_else(steady, np.concatenate([_slow_stage(stage, loads) for stage in stages]))
    yield from _grouped(loads, _WORK, steady, spikes)

    # Slow kernels can hide as much of the host's delay as they add.
    hidden = np.nan_to_num(_or_else(steady, spikes))
    steady, spikes = _joined(
        _compare(stage, _IDLE, hidden[loads["stage"] == stage["stage"][0]]) for stage in stages
    )
    yield from _grouped(loads, _IDLE, _or_else(steady, _idle_stages(stages)), spikes)


def _joined(parts: Iterator[tuple[Rows, Rows]]) -> tuple[Rows, Rows]:
    steady, spikes = zip(*parts, strict=True)
    return np.concatenate(steady), np.concatenate(spikes)


def _or_else(excess: Rows, other: Rows) -> Rows:
    return np.where(np.isnan(excess), other, excess)


def _compare(stage: Rows, measure: _Measure, allowance: Rows) -> tuple[Rows, Rows]:
    """Return each row's excess as a steady straggler's, and as that of one bad step; else NaN.

    `allowance` is added to a row before another is found to exceed it.
    """
    _, rank = np.unique(stage["rank"], return_inverse=True)
    _, step = np.unique(stage["step"], return_inverse=True)
    load, standard = np.full((2, rank.max() + 1, step.max() + 1), np.nan)
    load[rank, step], standard[rank, step] = (
        stage[measure.column],
        stage[measure.column] + allowance,
    )
    step_ns, noise = np.median(stage["step_ns"]), _step_noise(load)

    least_ns = measure.steady_share * step_ns
    is_slow = _is_steadily_ahead(load, standard, noise, least_ns)
    is_slow &= _median(load - _median(standard[~is_slow]), axis=1) > least_ns
    excess = load - _median(load[~is_slow])
    steady = np.where(is_slow[:, None], np.maximum(0, excess), np.nan)

    least_ns = measure.one_step_share * step_ns
    if measure is _IDLE:  # no rank needs to idle, however many do
        is_spike = load - _quantile(standard[~is_slow], _FEWEST_HEALTHY) > least_ns
        excess = load - _quantile(load[~is_slow], _FEWEST_HEALTHY)
    else:
        is_spike = (excess > max(least_ns, _SIGMAS * noise)) & (noise <= _QUIET_SHARE * step_ns)
    is_spike &= ~is_slow[:, None] & (load.shape[1] > 1)
    return steady[rank, step], np.where(is_spike, excess, np.nan)[rank, step]


def _is_steadily_ahead(load: Rows, standard: Rows, noise: float, least_ns: float) -> Rows:
    """Tell the ranks that exceed the healthy ones in most steps, and by more than chance would."""
    ranks, steps = load.shape
    centre = _median(standard)
    usual = _median(standard - centre, axis=1)
    if steps > 1:
        base, margin = _quantile(usual, _FEWEST_HEALTHY), _SIGMAS * noise / np.sqrt(steps)
    else:  # only the spread among the ranks can show what chance does
        base = _median(usual)
        margin = _SIGMAS * _median(np.abs(usual - base)) if ranks >= 5 else 0
    ahead, margin = load - centre - base, max(margin, least_ns)
    is_mostly = (ahead > margin / 2).sum(axis=1) >= _MOST_STEPS * np.isfinite(load).sum(axis=1)
    is_ahead: Rows = is_mostly & (_median(ahead, axis=1) > margin)
    return is_ahead


def _quantile(values: Rows, share: float, axis: int = 0) -> Rows:
    """The value with this share of the others below it, rounding down. NaN does not count."""
    others = np.maximum(0, np.isfinite(values).sum(axis=axis, keepdims=True) - 1)
    place = (others * share).astype(np.int64)
    return np.take_along_axis(np.sort(values, axis=axis), place, axis).squeeze(axis)


def _median(values: Rows, axis: int = 0) -> Rows:
    return _quantile(values, 0.5, axis)


def _step_noise(load: Rows) -> float:
    """Estimate the standard deviation of a healthy rank's load from step to step.

    Differences between ranks leave out what a step does to all, but not what a fault does to one.
    The quieter ranks by themselves do the opposite. So the smaller estimate is the better.
    """
    if load.shape[1] < 2:
        return 0.0
    differences = load - np.roll(load, len(load) // 2, axis=0)  # neighbours may share their data
    distances = np.abs(differences - _median(differences, axis=1)[:, None])
    estimates = [float(_median(np.sort(distances, axis=1)[:, 1:].ravel())) / 0.954]
    if len(whole := load[np.isfinite(load).sum(axis=1) >= 3]):
        quieter = np.sort(np.nanstd(whole, axis=1, ddof=1))[: (len(whole) + 1) // 2]
        estimates.append(_QUIETER_BY * float(quieter.mean()))
    return min((each for each in estimates if not np.isnan(each)), default=0.0)


def _slow_stage(stage: Rows, loads: Rows) -> Rows:
    """Blame a stage that is one rank or one host, if the same kernels are faster elsewhere."""
    hosts = np.unique(stage["host"])
    is_one_host = len(hosts) == 1 and hosts[0] and (loads["host"] != hosts[0]).any()
    if stage["slowdown"][0] > _SLOW_STAGE and (is_one_host or np.ptp(stage["rank"]) == 0):
        excess: Rows = stage["work_ns"] * (1 - 1 / stage["slowdown"])
        return excess
    return np.full(len(stage), np.nan)


def _idle_stages(stages: list[Rows]) -> Rows:
    """Blame the stages whose ranks all idle far longer than those of the median stage."""
    idle = np.array([np.quantile(stage["idle_ns"], 0.25, method="lower") for stage in stages])
    usual = _median(idle.astype(float))
    return np.concatenate(
        [
            np.maximum(0, stage["idle_ns"] - usual)
            if own - usual > max(usual, _IDLE.one_step_share * np.median(stage["step_ns"]))
            else np.full(len(stage), np.nan)
            for stage, own in zip(stages, idle, strict=True)
        ]
    )


def _grouped(loads: Rows, measure: _Measure, steady: Rows, spikes: Rows) -> Iterator[Straggler]:
    def straggler(pattern: str, chosen: Rows, excess: Rows) -> Straggler:
        unrecorded = np.minimum(loads["unrecorded_ns"], excess)[chosen].sum()
        began_late = measure is _IDLE and 2 * unrecorded > excess[chosen].sum()
        cause = "unexplained" if began_late else measure.cause
        return Straggler(cause, pattern, loads[chosen], excess[chosen].astype(np.int64))

    is_steady = ~np.isnan(steady)
    for ranks in _alike_ranks(loads, steady):
        yield straggler("steady", is_steady & np.isin(loads["rank"], ranks), steady)

    is_spike = ~np.isnan(spikes) & ~is_steady
    if not is_spike.any():
        return
    bad_steps = len(np.unique(loads["step"][is_spike]))
    is_common = bad_steps >= 3 or 2 * bad_steps > len(np.unique(loads["step"]))
    if (
        not is_common
        or 3 * max(Counter(loads["rank"][is_spike].tolist()).values()) >= 2 * bad_steps
    ):
        yield straggler("some_steps", is_spike, spikes)
    elif measure is _IDLE:  # work that moves from rank to rank can only be evened out, not removed
        yield straggler("rotating", is_spike, spikes)


def _alike_ranks(loads: Rows, excess: Rows) -> list[list[int]]:
    """Group the ranks by the size of their excess. Those of a wholly slow host stay together."""
    by_rank: dict[int, list[float]] = defaultdict(list)
    by_host: dict[int, set[int]] = defaultdict(set)
    for rank, host, own in zip(
        *(c.tolist() for c in (loads["rank"], loads["host"], excess)), strict=True
    ):
        by_host[host].add(rank)
        if not np.isnan(own):
            by_rank[rank].append(own)
    sizes = {rank: float(np.median(own)) for rank, own in by_rank.items()}
    for host, ranks in by_host.items():
        if host and ranks <= sizes.keys():
            sizes |= dict.fromkeys(ranks, float(np.median([sizes[rank] for rank in ranks])))
    groups: list[list[int]] = []
    for rank in sorted(sizes, key=lambda rank: (-sizes[rank], rank)):
        if not groups or sizes[rank] < _ALIKE * sizes[groups[-1][-1]]:
            groups.append([])
        groups[-1].append(rank)
    return groups
