"""Say what became of an ingest's captures, in the words that states and artifacts share."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from rankhouse.flows.result import CaptureResult, IngestResult
from rankhouse.flows.wording import shortened

_COUNTED = ("loaded", "partial", "unchanged", "still partial", "still broken", "waiting", "failed")


def label_of(capture: CaptureResult) -> str:
    """Name what became of a capture. Unlike its outcome, this also tells whether it has rows."""
    is_partial = capture.status == "partial"
    if capture.outcome == "unchanged" and capture.problems:
        return "still partial" if is_partial else "still broken"
    return "partial" if capture.outcome == "failed" and is_partial else capture.outcome


def tally(result: IngestResult) -> str:
    labels = Counter(map(label_of, result.captures))
    counts = [f"{labels[label]:,} {label}" for label in _COUNTED if labels[label]]
    if others := sum(problem.severity == "error" for problem in result.problems):
        counts.append(f"{others:,} other error{'' if others == 1 else 's'}")
    return ", ".join(counts) or "no captures"


def state_message(result: IngestResult, next_run: str) -> str:
    """Give the tally, then why something failed or waits. `next_run` says what will load that."""
    errors = [problem.message for problem in result.problems if problem.severity == "error"]
    errors += [
        f"Job {each.job}{'' if each.rank is None else f', rank {each.rank}'}: {problem.message}"
        for each in result.failed
        for problem in each.problems
        if problem.severity == "error"
    ]
    sentences = [tally(result)]
    if errors:
        sentences.append(first_reasons(errors))
    if result.waiting:
        sentences += [why_waiting(result.waiting), next_run]
    return ". ".join(sentences)


def first_reasons(messages: Sequence[str]) -> str:
    first, *rest = dict.fromkeys(messages)
    more = f" (the artifact `captures` has {len(rest):,} more)" if rest else ""
    return shortened(first).rstrip(".") + more


def why_waiting(captures: Sequence[CaptureResult]) -> str:
    reason = "The files changed a moment ago, so they may still be being written"
    if not (times := [each.settles_at for each in captures if each.settles_at]):
        return reason
    ready = datetime.fromtimestamp(math.ceil(max(times)), UTC)
    return f"{reason}. If they stay as they are, they can load from {ready:%Y-%m-%d %H:%M:%S} UTC"
