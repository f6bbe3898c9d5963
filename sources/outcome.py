"""How reading a capture ended. Light to import, so that the coordinator can describe a failure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rankhouse.schemas.bookkeeping import CAPTURE_FACTS
from rankhouse.schemas.errors import Problem
from rankhouse.sources.capture import Capture


@dataclass(frozen=True)
class Reading:
    facts: dict[str, Any]  # by column of `_captures`, with rank and status
    problems: tuple[Problem, ...]
    has_kernels: bool = False

    def with_no_kernel_run(self) -> "Reading":
        """Kernels that were described may turn out never to have run."""
        if not self.has_kernels:
            return self
        path = self.facts["path"]
        message = f"{Path(path).name}: describes kernels, but the device recorded no run of any"
        problem = Problem(path, "warning", message)
        return Reading(self.facts | {"status": "partial"}, (*self.problems, problem))


def rank_facts(facts: Mapping[str, Any]) -> dict[str, Any]:
    """A capture with no rank id takes its device id."""
    if facts.get("rank") is not None:
        return {"rank": facts["rank"], "rank_source": facts.get("rank_source", "rank_id")}
    return {"rank": facts.get("device_id") or 0, "rank_source": "device_id"}


def conclude(
    capture: Capture,
    facts: Mapping[str, Any],
    status: str,
    problems: Iterable[Problem],
    *,
    has_kernels: bool = False,
) -> Reading:
    known = {
        name: facts[name] for name in CAPTURE_FACTS.column_names if facts.get(name) is not None
    }
    shown = tuple(
        replace(problem, path=capture.shown(problem.path), message=capture.shown(problem.message))
        for problem in problems
    )
    ending = {"path": capture.path, "status": status}
    return Reading(known | rank_facts(facts) | ending, shown, has_kernels)


def refusal(capture: Capture, cause: str) -> Reading:
    """Describe a capture that failed for a reason outside its files."""
    facts = {"rank": capture.rank, "device_id": capture.device_id, "framework": capture.framework}
    problem = Problem(str(capture.folder), "error", f"{capture.folder.name}: {cause}")
    return conclude(capture, facts, "failed", [problem])
