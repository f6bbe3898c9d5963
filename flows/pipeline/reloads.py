"""A reload that fails, or that would lose rows, keeps the last good data."""

from dataclasses import replace

from rankhouse.schemas.errors import Problem
from rankhouse.sources.capture import Capture


def keep_last_good(new: Capture, old: Capture | None) -> Capture:
    """Return the new record, or else the old one with `reload_problems` that say why."""
    if old is None or not old.has_rows or not (reasons := _why_worse(new, old)):
        return new
    kept = (replace(p, message=f"{p.message}. The data loaded earlier is kept") for p in reasons)
    return replace(
        old,
        fingerprint=new.fingerprint,
        hints=new.hints,
        reload_problems=tuple(kept),
        retry=new.retry,
        captures_in_archive=new.captures_in_archive,
    )


def _why_worse(new: Capture, old: Capture) -> tuple[Problem, ...]:
    """Return the reasons not to replace the old rows; none if the new ones are as good."""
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
    return (Problem(new.facts.path, "error", f"{loss} (`rankhouse drop` starts afresh)"),)
