"""What an ingest did, and how it reports its progress."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from rankhouse.schemas.errors import Problem

Outcome = Literal["loaded", "partial", "failed", "unchanged", "waiting"]
# Called with the name of a phase, how many of its items are done, and how many there are.
Progress = Callable[[str, int, int], None]


def no_progress(phase: str, done: int, total: int) -> None:
    """The progress callback of a caller that shows none."""


@dataclass(frozen=True)
class CaptureResult:
    """What became of one capture. `failed` means that a file of it could not be used."""

    job: str
    rank: int | None
    path: str
    outcome: Outcome
    problems: tuple[Problem, ...] = ()  # of an unchanged capture, the errors that still stand
    status: str | None = None  # as in `captures`: `partial` has rows, although a file has failed
    settles_at: float | None = None  # of a waiting capture: the time.time() from which it may load
    kept_earlier_rows: bool = False  # its reload failed


@dataclass(frozen=True)
class IngestResult:
    captures: tuple[CaptureResult, ...]
    changed_jobs: tuple[str, ...]
    problems: tuple[Problem, ...] = ()  # new problems that belong to no capture
    retried: tuple[str, ...] = ()  # the work that was tried again, and why

    @property
    def loaded(self) -> tuple[CaptureResult, ...]:
        """The captures that were loaded, whole or in part."""
        return self._with("loaded", "partial")

    @property
    def unchanged(self) -> tuple[CaptureResult, ...]:
        return self._with("unchanged")

    @property
    def failed(self) -> tuple[CaptureResult, ...]:
        return self._with("failed")

    @property
    def waiting(self) -> tuple[CaptureResult, ...]:
        """The captures that a scheduled ingest found still being written."""
        return self._with("waiting")

    @property
    def ok(self) -> bool:
        """Nothing failed in this ingest."""
        return not self.failed and all(each.severity != "error" for each in self.problems)

    def _with(self, *outcomes: Outcome) -> tuple[CaptureResult, ...]:
        return tuple(capture for capture in self.captures if capture.outcome in outcomes)
