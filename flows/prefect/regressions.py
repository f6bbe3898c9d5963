"""Emit one event for each new regression, for an automation to act on."""

from collections import defaultdict
from pathlib import Path

from prefect import get_run_logger
from prefect.events import emit_event

from rankhouse.flows.result import IngestResult
from rankhouse.flows.wording import key_of
from rankhouse.sources.io.decoding import printable
from rankhouse.warehouse.state import read_state

REGRESSION_EVENT = "rankhouse.regression"  # automations match it, so it is part of the interface

# A regression is new in the run in which it began.
_BEGINNINGS = """
    SELECT job, run, metric, name, value, usual FROM gate_metrics
    WHERE began_run = run ORDER BY job, run, metric = 'op_type', value DESC
"""
_LOADED_RUNS = "SELECT DISTINCT job, run FROM captures WHERE list_contains(?, path)"


def known_regressions(warehouse: Path) -> set[tuple[str, int]]:
    if not read_state(warehouse):
        return set()
    from rankhouse.warehouse.catalog import open_catalog  # DuckDB is slow to import

    with open_catalog(warehouse) as db:
        return {(job, run) for job, run, *_ in db.execute(_BEGINNINGS).fetchall()}


def announce_regressions(
    result: IngestResult, warehouse: Path, known: set[tuple[str, int]]
) -> None:
    """Announce those that began in a run which this ingest loaded, and were not known before it."""
    if not result.loaded:
        return
    from rankhouse.warehouse.catalog import open_catalog

    with open_catalog(warehouse) as db:
        paths = [printable(capture.path) for capture in result.loaded]
        fresh = set(db.execute(_LOADED_RUNS, [paths]).fetchall()) - known
        beginnings = db.execute(_BEGINNINGS).fetchall()
    by_run = defaultdict(list)
    for job, run, metric, name, value, usual in beginnings:
        if (job, run) in fresh:
            by_run[job, run].append({"metric": metric, "name": name, "change": value / usual - 1})
    for (job, run), metrics in by_run.items():
        changes = ", ".join(f"{each['name']} {each['change']:+.1%}" for each in metrics)
        summary = f"Regression in {job}@{run}: {changes}"
        get_run_logger().warning("%s", summary)
        emit_event(
            REGRESSION_EVENT,
            {
                "prefect.resource.id": f"rankhouse.{key_of('job', job)}",
                "prefect.resource.name": job,
            },
            payload={"job": job, "run": run, "summary": summary, "metrics": metrics},
        )
