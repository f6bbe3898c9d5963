"""What a flow run shows in the Prefect UI: its progress, its captures and its jobs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import httpx
from prefect import get_run_logger
from prefect.artifacts import (
    create_markdown_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)

from rankhouse.flows.prefect.api import cause_of
from rankhouse.flows.prefect.markdown import as_cell, as_text, key_of
from rankhouse.flows.result import IngestResult
from rankhouse.flows.wording import name_ranks
from rankhouse.schemas.errors import RankhouseError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MOST_ROWS = 200
_MOST_JOBS = 100
_UPDATE_SECONDS = 1.0
# The part of the bar, in percent, that each phase of the pipeline fills.
_PHASES = {
    "loading captures": (0, 70),
    "refreshing details": (70, 80),
    "summarising jobs": (80, 95),
    "publishing": (95, 100),
}
_ORDER = ("failed", "still broken", "partial", "waiting", "warning", "loaded")

_RUNS = """
    SELECT
        run, strftime(make_timestamp_ns(start_ns), '%Y-%m-%d %H:%M') AS "started (UTC)",
        format('{} of {}', ranks_loaded, ranks_expected) AS ranks, steps,
        round(step_ns / 1e6, 1) AS "step ms", round(computing_ns / 1e6, 1) AS computing,
        round(exposed_communication_ns / 1e6, 1) AS "exposed communication",
        round(free_ns / 1e6, 1) AS free, round(100 * step_mfu, 1) AS "MFU %"
    FROM runs WHERE job = $job
    ORDER BY run DESC LIMIT 10
"""
_FINDINGS = """
    SELECT priority, cost_ns, ranks, title, evidence, advice
    FROM top_findings
    WHERE job = $job AND run = (SELECT run FROM latest_runs WHERE job = $job)
    ORDER BY place LIMIT 5
"""


class ProgressArtifact:
    """A `Progress` callback that draws a bar. A flow run with nothing to do leaves no artifact."""

    def __init__(self) -> None:
        self._id: Any = None
        self._phase = ""
        self._shown_at = 0.0

    def __call__(self, phase: str, done: int, total: int) -> None:
        if phase != self._phase:
            get_run_logger().info(f"{phase} ({total})" if total > 1 else phase)
        elif done < total and time.monotonic() - self._shown_at < _UPDATE_SECONDS:
            return
        start, end = _PHASES.get(phase, (0, 100))
        percent, text = start + (end - start) * done / total, f"{phase}: {done} of {total}"
        with _warning_on_failure("the progress"):
            if self._id is None:
                self._id = create_progress_artifact(percent, "progress", text)
            else:
                update_progress_artifact(self._id, percent, "done" if percent == 100 else text)
        self._phase, self._shown_at = phase, time.monotonic()


def publish_artifacts(result: IngestResult, warehouse: Path) -> None:
    with _warning_on_failure("the table of captures"):
        if rows := capture_rows(result):
            cut = f". The first {MOST_ROWS} of {len(rows):,} rows" if rows[MOST_ROWS:] else ""
            create_table_artifact(rows[:MOST_ROWS], "captures", tally(result) + cut)
    if not result.changed_jobs:
        return
    from rankhouse.warehouse.catalog import open_catalog  # DuckDB is slow to import

    if unshown := len(result.changed_jobs[_MOST_JOBS:]):
        get_run_logger().info(f"{unshown} changed jobs get no summary; see `rankhouse status`")
    with _warning_on_failure("the summaries of jobs"), open_catalog(warehouse) as db:
        for job in result.changed_jobs[:_MOST_JOBS]:
            if summary := job_summary(db, job):
                create_markdown_artifact(summary, key_of("job", job), f"Job {as_text(job)}")


def tally(result: IngestResult) -> str:
    counts = {
        "loaded": len(result.loaded),
        "unchanged": len(result.unchanged),
        "waiting": len(result.waiting),
        "failed": len(result.failed),
        "other errors": sum(problem.severity == "error" for problem in result.problems),
    }
    return (
        ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "no captures"
    )


def capture_rows(result: IngestResult) -> list[dict[str, Any]]:
    """Return a row for each capture or folder that changed or has a problem, the worst first."""
    waiting = {capture.path for capture in result.waiting}
    rows = [
        _row("failed" if each.severity == "error" else "warning", "", None, each.message, each.path)
        for each in result.problems
        if each.path not in waiting
    ]
    for each in result.captures:
        problems = sorted(each.problems, key=lambda problem: problem.severity)
        if problems or each.outcome != "unchanged":
            outcome = "still broken" if each.outcome == "unchanged" else each.outcome
            why = "; ".join(problem.message for problem in problems)
            rows.append(_row(outcome, each.job, each.rank, why, each.path))
    return sorted(rows, key=lambda row: _ORDER.index(row["outcome"]))


def job_summary(db: "DuckDBPyConnection", job: str) -> str | None:
    """Describe a job in Markdown. Return None if it is gone, as when all its captures moved."""
    header = [name for name, *_ in db.execute(_RUNS, {"job": job}).description]
    if not (runs := db.fetchall()):
        return None
    table = [header, ["---"] * len(header), *runs]
    findings = [_finding(*row) for row in db.execute(_FINDINGS, {"job": job}).fetchall()]
    return "\n\n".join(
        [
            f"## {as_text(job)}",
            "\n".join(f"| {' | '.join(map(as_text, line))} |" for line in table),
            "### Top findings of the latest run",
            *(findings or ["No rule fired. The table `checks` says which could not run."]),
        ]
    )


def _finding(
    priority: str, cost_ns: int | None, ranks: list[int], title: str, evidence: str, advice: str
) -> str:
    facts = [priority]
    if cost_ns:
        facts.append(f"{cost_ns / 1e6:,.1f} ms a step")
    if ranks:
        facts.append(name_ranks(ranks))
    return f"**{as_text(title)}** ({', '.join(facts)}). {as_text(evidence)} {as_text(advice)}"


def _row(outcome: str, job: str, rank: int | None, why: str, path: str) -> dict[str, Any]:
    return {
        "outcome": outcome,
        "job": as_cell(job),
        "rank": rank,
        "why": as_cell(why),
        "path": as_cell(path),
    }


@contextmanager
def _warning_on_failure(what: str) -> Iterator[None]:
    """Log a failure to show an artifact, and go on: the ingest itself has not failed."""
    try:
        yield
    except (httpx.HTTPError, RankhouseError) as error:
        get_run_logger().warning("cannot show %s: %s", what, cause_of(error))
