"""The units of work that a runner hands out. They and their results are small and picklable.

Describing a step loads none of the heavy libraries; `flows.work` does, in the worker.
"""

import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from rankhouse.schemas.errors import RankhouseError
from rankhouse.sources.capture import Capture, Stamp
from rankhouse.sources.errors import is_passing
from rankhouse.transforms.settings import Settings
from rankhouse.warehouse.manifest import CaptureRecord, Job, Part

# How long a runner waits before each new try of a step whose failure may pass.
RETRY_DELAYS_SECONDS = (1.0, 4.0)


class StepError(RankhouseError):
    """A step failed in a way that trying it again at once would not mend."""


class RunnerError(RankhouseError):
    """The runner can do no step at all, so the ingest ends and no capture is blamed."""


class WorkerLostError(RankhouseError):
    """The process that ran a step died."""


@dataclass(frozen=True)
class Workplace:
    root: Path
    scratch: Path
    settings: Settings
    memory_bytes: int


@dataclass(frozen=True)
class Pending:
    """A capture to load."""

    capture: Capture
    job: str
    parent: str
    stamp: Stamp
    hints: dict[str, str]
    previous: CaptureRecord | None = None


@dataclass(frozen=True)
class Loaded:
    part: Part | None  # holds the captures that gave rows
    records: tuple[CaptureRecord, ...]
    changed_while_read: frozenset[str] = frozenset()


@dataclass(frozen=True)
class LoadCaptures:
    """Read some captures of one job and compute their details. Gives `Loaded`."""

    place: Workplace
    job: str
    pending: tuple[Pending, ...]

    @property
    def label(self) -> str:
        numbers = [(each.capture.rank, each.capture.device_id) for each in self.pending]
        if None not in (ranks := {rank for rank, _ in numbers}):
            return f"load {self.job}: {_spans('rank', ranks)}"
        if None not in (devices := {device for _, device in numbers}):
            return f"load {self.job}: {_spans('device', devices)}"
        return f"load {self.job}: {len(numbers)} of its captures"


@dataclass(frozen=True)
class RefreshDetails:
    """Compute some of a part's derived tables again, from Parquet alone. Gives the new `Part`."""

    place: Workplace
    job: str
    part: Part
    records: tuple[CaptureRecord, ...]
    tables: frozenset[str]

    @property
    def label(self) -> str:
        return f"refresh {self.job}: {_spans('rank', {r.facts['rank'] for r in self.records})}"


@dataclass(frozen=True)
class SummariseJob:
    """Compute some of a job's summaries. Gives its new summary `Part`."""

    place: Workplace
    job: Job
    tables: frozenset[str]
    threads: int

    @property
    def label(self) -> str:
        return f"summarise {self.job.name}"


Step: TypeAlias = LoadCaptures | RefreshDetails | SummariseJob
# Runs the steps, in parallel, and yields each with its result or exception as it ends.
Runner: TypeAlias = Callable[[Sequence[Step]], Iterator[tuple[Step, Any]]]


def run_step(step: Step) -> Loaded | Part:
    """Do a step in this process. Raises only OSError and RankhouseError, which travel well."""
    from rankhouse.flows.work import perform

    try:
        return perform(step)
    except (OSError, RankhouseError):
        raise
    except Exception as error:
        cause = str(error).strip().split("\n")[0]
        if isinstance(error, MemoryError) or "Out of Memory" in cause:
            raise StepError(f"ran out of memory ({cause}). Give it more with --memory") from error
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise StepError(
            f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}: {cause}"
        ) from error


def deserves_retry(error: BaseException) -> bool:
    return is_passing(error) or isinstance(error, WorkerLostError)


def _spans(noun: str, numbers: set[Any]) -> str:
    """Write {0, 1, 2, 5} as `ranks 0-2, 5`."""
    firsts = sorted(number for number in numbers if number - 1 not in numbers)
    lasts = sorted(number for number in numbers if number + 1 not in numbers)
    spans = [str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True)]
    listed = ", ".join(spans[:6]) + (" ..." if len(spans) > 6 else "")
    return f"{noun}{'s' if len(numbers) > 1 else ''} {listed}"
