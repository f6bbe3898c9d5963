"""Say where two runs differ in how they were recorded, which can look like a change in speed."""

from collections.abc import Iterator, Mapping
from typing import Any

from rankhouse.flows.wording import name_ranks

_OVERHEAD = "the profiler's own overhead differs"
_SETTINGS = {
    "level": _OVERHEAD,
    "counter_group": _OVERHEAD,
    "with_stack": _OVERHEAD,
    "with_modules": _OVERHEAD,
    "record_shapes": _OVERHEAD,
    "profile_memory": _OVERHEAD,
    "chip": "the hardware differs",
    **{
        f"{kind}_parallel_size": "the work is split differently"
        for kind in ("tensor", "pipeline", "data", "context", "expert")
    },
}


def of_two_vendors(base: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """Whether one run is from an NPU and the other from a GPU, so that they share no op types."""
    return ("ascend" in base["vendor"]) != ("ascend" in new["vendor"])


def caveats(base: Mapping[str, Any], new: Mapping[str, Any], phase: str | None) -> Iterator[str]:
    """Yield a warning for each difference. Each run is the row that run.sql gives."""
    if phase and len({*base["phases"], *new["phases"]}) > 1:
        yield f"only {phase} steps are compared; --phase chooses another kind"
    if by_class := of_two_vendors(base, new):
        yield "an NPU and a GPU name their kernels differently, so kernels are matched by class"
    yield from _differences(base, new)
    for side, run in (("BASE", base), ("NEW", new)):
        if run["newest"] != run["run"]:
            yield _passed_over(side, run)
    for side, run, other in (("BASE", base, new), ("NEW", new, base)):
        if other["phases"] and not run["phases"]:
            yield f"the steps of {side} have no phase, so prefill and decode may be mixed up"
        if run["unmarked"]:
            yield f"{side} has no step marks: a whole capture counts as one step"
        elif other["has_tail"] and not run["has_tail"]:
            yield f"{side} has no step marks on the host: its steps end at their last kernel"
        if not run["has_kernels"]:
            yield f"{side} has only the vendor's figures, so kernels are not compared"
        elif run["vendor_ranks"]:
            ranks = name_ranks(run["vendor_ranks"])
            yield f"{side} has only the vendor's figures for {ranks}: kernels are from the others"
        if by_class:
            continue
        if not run["has_types"]:
            yield f"{side} records no shapes (level 0), so kernels are matched by name"
        elif not run["has_shapes"]:
            yield f"{side} records no shapes, so kernels are matched by op type alone"


def objections(base: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    """Yield each reason why this comparison cannot show that NEW is no slower."""
    if new["newest"] != new["run"]:
        yield _passed_over("NEW", new)
    if base["compared"] == new["compared"]:
        yield f"BASE and NEW are both run {new['run']}"
    if new["unread"]:
        yield new["unread"]
    if new["flawed_captures"]:
        yield "a capture of NEW failed to load, or loaded only in part"
    if base["unmarked"] != new["unmarked"] or bool(base["phases"]) != bool(new["phases"]):
        yield "the steps of BASE and NEW are not of one kind"
    yield from _differences(base, new)


def _passed_over(side: str, run: Mapping[str, Any]) -> str:
    return f"{side} is run {run['run']}, since the newest run, {run['newest']}, has no steps"


def _differences(base: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for setting, consequence in _SETTINGS.items():
        if base[setting] and new[setting] and base[setting] != new[setting]:
            was, now = (" and ".join(map(str, run[setting])) for run in (base, new))
            yield f"{setting} is {was} in BASE and {now} in NEW: {consequence}"
    was, now = (f"{run['ranks_loaded']} of {run['ranks_expected']}" for run in (base, new))
    if was != now:
        yield f"the rank count differs: {was} are loaded in BASE and {now} in NEW"
