"""The one record of a capture. The plan makes it, reading fills it in, the manifest stores it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from rankhouse.schemas.errors import Problem
from rankhouse.schemas.facts import CaptureFacts

Retry = Literal["always", "on_request"]


@dataclass(frozen=True)
class Capture:
    id: str
    facts: CaptureFacts
    parent: str  # the real folder that it was found in
    fingerprint: tuple[str, ...]  # of its files at the last attempt, successful or not
    roles: list[str]  # the kinds of file that it was loaded from
    hints: dict[str, str] = field(default_factory=dict)  # facts that the user gave
    archive: str | None = None
    captures_in_archive: int = 0
    problems: tuple[Problem, ...] = ()
    has_kernels: bool = False
    reload_problems: tuple[Problem, ...] = ()  # why its rows are those of an earlier load
    retry: Retry | None = None  # set when it failed for a reason outside its files
    marks: tuple[str, ...] = ()  # of the files that it was loaded from, to know it after a move
    found_as: str | None = None  # the id of its source, where that is not its own
    borrowed_steps: list[dict[str, int | None]] = field(default_factory=list)  # from its peers

    @property
    def has_rows(self) -> bool:
        return self.facts.status != "failed"

    @property
    def errors(self) -> tuple[Problem, ...]:
        return tuple(p for p in self.problems + self.reload_problems if p.severity == "error")

    @property
    def sort_key(self) -> tuple[int, str]:
        return self.facts.rank or 0, self.facts.path

    def ended(self, status: str, facts: CaptureFacts, problems: Iterable[Problem]) -> "Capture":
        """Return the record with the result of an attempt to read it."""
        facts = replace(facts, status=status)
        facts.settle_rank()
        return replace(self, facts=facts, problems=tuple(problems))

    def failed(self, cause: str, retry: Retry) -> "Capture":
        """Return the record of an attempt that failed for a reason outside the capture's files."""
        path = self.facts.path
        problem = Problem(path, "error", f"{path.rpartition('/')[2]}: {cause}")
        return replace(self.ended("failed", self.facts, [problem]), retry=retry)

    def to_json(self) -> dict[str, Any]:
        known = {name: value for name, value in self.facts.as_dict().items() if value is not None}
        return vars(self) | {"facts": known}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Capture":
        for key in ("problems", "reload_problems"):
            stored[key] = tuple(Problem(**problem) for problem in stored[key])
        for key in ("fingerprint", "marks"):
            stored[key] = tuple(stored[key])
        stored["facts"] = CaptureFacts(**stored["facts"])
        return cls(**stored)
