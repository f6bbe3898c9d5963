"""What a flow run shows in the Prefect UI: its progress, its captures and its jobs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import httpx
from prefect import get_run_logger
from prefect.artifacts import (
    create_link_artifact,
    create_markdown_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.exceptions import ObjectNotFound

from rankhouse.flows.prefect.api import cause_of
from rankhouse.flows.prefect.markdown import as_cell, as_text
from rankhouse.flows.prefect.outcomes import label_of, tally, why_waiting
from rankhouse.flows.prefect.site import Site
from rankhouse.flows.prefect.summaries import job_summary
from rankhouse.flows.result import IngestResult, Progress, no_progress
from rankhouse.flows.wording import job_page, key_of
from rankhouse.schemas.errors import RankhouseError

MOST_ROWS = 200
_MOST_JOBS = 100
_MOST_REASONS = 10
_UPDATE_SECONDS = 1.0
# The part of the bar, in percent, that each phase of the pipeline fills.
_PHASES = {
    "loading captures": (0, 65),
    "refreshing details": (65, 75),
    "compacting jobs": (75, 80),
    "summarising jobs": (80, 92),
    "packing small jobs": (92, 95),
    "publishing": (95, 100),
}
_ORDER = ("failed", "partial", "still broken", "still partial", "waiting", "warning", "loaded")


class ProgressArtifact:
    """A `Progress` callback that draws a bar. A flow run with nothing to do leaves no artifact."""

    def __init__(self, also: Progress = no_progress) -> None:
        self._also = also
        self._id: Any = None
        self._phase = ""
        self._shown_at = 0.0

    def __call__(self, phase: str, done: int, total: int) -> None:
        self._also(phase, done, total)
        if phase != self._phase:
            get_run_logger().info(f"{phase} ({total})" if total > 1 else phase)
        elif done < total and time.monotonic() - self._shown_at < _UPDATE_SECONDS:
            return
        start, end = _PHASES.get(phase, (0, 100))
        percent, text = start + (end - start) * done / (total or 1), f"{phase}: {done} of {total}"
        with warning_on_failure("the progress"):
            if self._id is None:
                self._id = create_progress_artifact(percent, "progress", text)
            else:
                update_progress_artifact(self._id, percent, "done" if percent == 100 else text)
        self._phase, self._shown_at = phase, time.monotonic()


def publish_artifacts(result: IngestResult, warehouse: Path, site: Site | None = None) -> None:
    if site:
        with warning_on_failure("the site"):
            site.update(warehouse)
            if result.changed_jobs:
                create_link_artifact(site.link("index.html"), "All jobs", "site", "The site")
    with warning_on_failure("the table of captures"):
        if rows := capture_rows(result):
            create_table_artifact(rows[:MOST_ROWS], "captures", captures_description(result))
    if not result.changed_jobs:
        return
    from rankhouse.warehouse.catalog import open_catalog  # DuckDB is slow to import

    if unshown := len(result.changed_jobs[_MOST_JOBS:]):
        get_run_logger().info(f"{unshown} changed jobs get no summary; see `rankhouse status`")
    with warning_on_failure("the summaries of jobs"), open_catalog(warehouse) as db:
        for job in result.changed_jobs[:_MOST_JOBS]:
            if summary := job_summary(db, job):
                summary += f"\n\nIts reports: <{site.link(job_page(job))}>" if site else ""
                create_markdown_artifact(summary, key_of("job", job), f"Job {as_text(job)}")


def capture_rows(result: IngestResult) -> list[dict[str, Any]]:
    """Return a row for each capture or folder that changed or has a problem, the worst first."""
    return [
        {
            "outcome": entry.outcome,
            "job": as_cell(entry.job),
            "rank": entry.rank,
            "why": as_cell(entry.why),
            "path": as_cell(entry.path),
        }
        for entry in _entries(result)
    ]


def captures_description(result: IngestResult) -> str:
    """Write the text above the table. It repeats the first reasons, since cells do not wrap."""
    entries = _entries(result)
    cut = f". The first {MOST_ROWS} of {len(entries):,} rows" if entries[MOST_ROWS:] else ""
    paragraphs = [tally(result) + cut]
    faults = [each for each in entries if _ORDER.index(each.outcome) < _ORDER.index("waiting")]
    for each in faults[:_MOST_REASONS]:
        place = each.path if each.rank is None else f"{each.job}, rank {each.rank}"
        paragraphs.append(f"**{each.outcome}**: {as_text(place)}: {as_text(each.why)}")
    if rest := faults[_MOST_REASONS:]:
        paragraphs.append(f"{len(rest):,} more reasons are in the warehouse's table `problems`.")
    if result.waiting:
        paragraphs.append(f"**waiting**: {why_waiting(result.waiting)}.")
    return "\n\n".join(paragraphs)


class _Entry(NamedTuple):
    outcome: str
    job: str
    rank: int | None
    why: str
    path: str


def _entries(result: IngestResult) -> list[_Entry]:
    waiting = {capture.path for capture in result.waiting}
    entries = [
        _Entry("failed" if p.severity == "error" else "warning", "", None, p.message, p.path)
        for p in result.problems
        if p.path not in waiting
    ]
    for each in result.captures:
        if (label := label_of(each)) == "unchanged":
            continue
        problems = sorted(each.problems, key=lambda problem: problem.severity)
        why = why_waiting([each]) if label == "waiting" else "; ".join(p.message for p in problems)
        entries.append(_Entry(label, each.job, each.rank, why, each.path))
    return sorted(entries, key=lambda entry: _ORDER.index(entry.outcome))


@contextmanager
def warning_on_failure(what: str) -> Iterator[None]:
    """Log a failure to show an artifact, and go on: the ingest itself has not failed."""
    try:
        yield
    except (httpx.HTTPError, ObjectNotFound, RankhouseError) as error:
        get_run_logger().warning("cannot show %s: %s", what, cause_of(error))
