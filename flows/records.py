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
    new = CaptureRecord(
        capture.id,
        pending.parent,
        pending.stamp.fingerprint,
        pending.hints,
        reading.facts,
        reading.problems,
        reading.has_kernels,
        retry=retry,
        archive=capture.shown(str(capture.unpacked.archive)) if capture.unpacked else None,
    )
    if old is None or not old.has_rows or not _is_worse(new, old):
        return new
    lost = Problem(capture.path, "error", "its files no longer hold any kernels")
    reasons = [replace(each, message=f"{each.message}. {_KEPT}") for each in new.errors or (lost,)]
    return replace(
        old,
        fingerprint=new.fingerprint,
        hints=new.hints,
        reload_problems=tuple(reasons),
        retry=retry,
    )


def _is_worse(new: CaptureRecord, old: CaptureRecord) -> bool:
    broken_before = {problem.path for problem in old.problems if problem.severity == "error"}
    newly_broken = {problem.path for problem in new.errors} - broken_before
    if old.has_kernels != new.has_kernels and new.has_rows:
        return old.has_kernels
    return not new.has_rows or bool(newly_broken)


def result_of(job: str, record: CaptureRecord) -> CaptureResult:
    outcome: Outcome = "failed" if record.errors else record.facts["status"]
    problems = record.reload_problems or record.problems
    return CaptureResult(job, record.facts["rank"], record.facts["path"], outcome, problems)
