"""Emit one event for each new regression, for an automation to act on."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from prefect import get_run_logger
from prefect.events import emit_event

from rankhouse.flows.result import IngestResult
from rankhouse.flows.wording import key_of
from rankhouse.schemas.errors import RankhouseError
from rankhouse.sources.io.decoding import printable
from rankhouse.warehouse.state import read_state

REGRESSION_EVENT = "rankhouse.regression"  # automations match it, so it is part of the interface

# A regression is new in the run in which it began.
_BEGINNINGS = """
    SELECT job, run, metric, name, value, usual FROM gate_metrics
    WHERE began_run = run ORDER BY job, run, metric = 'op_type', value DESC
"""
_LOADED_RUNS = "SELECT DISTINCT job, run FROM captures WHERE list_contains(?, path)"


def _read(warehouse: Path, query: str, *parameters: object) -> list[tuple[Any, ...]]:
    import duckdb  # slow to import

    from rankhouse.warehouse.catalog import open_catalog

    try:
        with open_catalog(warehouse) as db:
            return db.execute(query, parameters).fetchall()
    except duckdb.Error as error:  # a damaged file must not stop the ingest that would mend it
        raise RankhouseError(str(error)) from error


def known_regressions(warehouse: Path) -> set[tuple[str, int]]:
    if not read_state(warehouse):
        return set()
    return {(job, run) for job, run, *_ in _read(warehouse, _BEGINNINGS)}


def announce_regressions(
    result: IngestResult, warehouse: Path, known: set[tuple[str, int]]
) -> None:
    """Announce those that began in a run which this ingest loaded, and were not known before it."""
    if not result.loaded:
        return
    paths = [printable(capture.path) for capture in result.loaded]
    fresh = set(_read(warehouse, _LOADED_RUNS, paths)) - known
    by_run = defaultdict(list)
    for job, run, metric, name, value, usual in _read(warehouse, _BEGINNINGS):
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
