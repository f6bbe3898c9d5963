"""Turn the reading of a capture into its record. A failed reload keeps the last good data."""

from dataclasses import replace

from rankhouse.flows.result import CaptureResult, Outcome
from rankhouse.flows.steps import Pending
from rankhouse.schemas.errors import Problem
from rankhouse.sources.outcome import Reading
from rankhouse.warehouse.manifest import CaptureRecord, Retry

_KEPT = "The data loaded earlier is kept"


def record_of(pending: Pending, reading: Reading, retry: Retry | None = None) -> CaptureRecord:
    capture, old = pending.capture, pending.previous
    unpacked = capture.unpacked
    new = CaptureRecord(
        capture.id,
        pending.parent,
        pending.stamp.fingerprint,
        pending.hints,
        reading.facts,
        reading.problems,
        sorted(role.name for role in capture.files),
        reading.has_kernels,
        retry=retry,
        archive=capture.shown(str(unpacked.archive)) if unpacked else None,
        captures_in_archive=unpacked.captures if unpacked else 0,
    )
    if old is None or not old.has_rows or not (reasons := _why_worse(new, old)):
        return new
    return replace(
        old,
        fingerprint=new.fingerprint,
        hints=new.hints,
        reload_problems=tuple(replace(p, message=f"{p.message}. {_KEPT}") for p in reasons),
        retry=retry,
        captures_in_archive=new.captures_in_archive,
    )


def _why_worse(new: CaptureRecord, old: CaptureRecord) -> tuple[Problem, ...]:
    """Give the reasons not to replace the old rows; none if the new ones are as good."""
    if new.has_kernels and not old.has_kernels:
        return ()
    broken_before = {problem.path for problem in old.problems if problem.severity == "error"}
    if not new.has_rows or any(problem.path not in broken_before for problem in new.errors):
        return new.errors
    if old.has_kernels and not new.has_kernels:
        loss = "its files no longer hold any kernels"
    elif set(new.roles) < set(old.roles) and not broken_before:
        loss = "some of its files have been deleted, and loading the rest would lose their rows"
    else:
        return ()
    return (Problem(new.facts["path"], "error", f"{loss} (`rankhouse drop` starts afresh)"),)


def result_of(job: str, record: CaptureRecord, is_waiting: bool) -> CaptureResult:
    outcome: Outcome = "failed" if record.errors else record.facts["status"]
    return CaptureResult(
        job,
        record.facts["rank"],
        record.facts["path"],
        "waiting" if is_waiting else outcome,
        record.reload_problems or record.problems,
    )
