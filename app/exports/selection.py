"""Which captures an export is about, and which of them have the data for it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from itertools import groupby
from pathlib import Path

from duckdb import DuckDBPyConnection

from rankhouse.flows.wording import name_ranks
from rankhouse.lookup import require_job
from rankhouse.schemas.errors import RankhouseError, unknown
from rankhouse.transforms.engine.sql_text import literal


@dataclass(frozen=True)
class CaptureRow:
    """A row of the table `captures`, in the columns that an export needs."""

    job: str
    run: int
    rank: int
    capture: str
    status: str
    format: str | None
    device_id: int | None
    level: int | None
    cann_version: str | None
    counter_group: str | None

    def rows(self, table: str) -> str:
        """Return SQL for its rows of a table. Job and rank let DuckDB skip other files."""
        return (
            f"(FROM {table} WHERE job = {literal(self.job)} AND rank = {self.rank} "
            f"AND capture = {literal(self.capture)})"
        )


@dataclass(frozen=True)
class Kind:
    table: str  # a capture without rows here has nothing to export
    write: Callable[[DuckDBPyConnection, CaptureRow, Path], Iterable[Path]]
    needs: str | Callable[[CaptureRow], str]  # what would give an Ascend capture such rows


def select_captures(
    db: DuckDBPyConnection, job: str, run: int | None, rank: int | None
) -> list[CaptureRow]:
    require_job(db, job)
    columns = ", ".join(field.name for field in fields(CaptureRow))
    query = f"SELECT {columns} FROM captures WHERE job = ? ORDER BY run, rank"
    captures = [CaptureRow(*row) for row in db.execute(query, [job]).fetchall()]
    within = f"job {job!r}"
    for name, wanted in (("run", run), ("rank", rank)):
        if wanted is not None:
            existing = sorted({getattr(capture, name) for capture in captures})
            within = f"{name} {wanted} of {within}"
            if wanted not in existing:
                raise unknown(within, existing)
            captures = [capture for capture in captures if getattr(capture, name) == wanted]
    return captures


def with_data(
    db: DuckDBPyConnection, kind: Kind, captures: Sequence[CaptureRow], warn: Callable[[str], None]
) -> list[CaptureRow]:
    """Leave out those with nothing to export, and say why: as an error if none is left."""
    query = f"SELECT DISTINCT capture FROM {kind.table} WHERE job = ?"
    filled = {capture for (capture,) in db.execute(query, [captures[0].job]).fetchall()}
    by_cause: dict[str, list[CaptureRow]] = defaultdict(list)
    for capture in captures:
        if capture.status == "failed":
            by_cause["the capture failed to load; `rankhouse status` says why"].append(capture)
        elif capture.capture not in filled and capture.format == "kineto":
            by_cause[f"the GPU trace has nothing for {kind.table}"].append(capture)
        elif capture.capture not in filled:
            by_cause[kind.needs(capture) if callable(kind.needs) else kind.needs].append(capture)
    messages = [
        f"nothing to export for {named(lacking, captures)}: {cause}"
        for cause, lacking in by_cause.items()
    ]
    kept = [capture for capture in captures if capture.capture in filled]
    if not kept:
        raise RankhouseError("\n".join(messages))
    for message in messages:
        warn(message)
    return kept


def named(some: Sequence[CaptureRow], among: Sequence[CaptureRow]) -> str:
    """Name captures by rank, and also by run where there are several."""
    by_run = {run: name_ranks(c.rank for c in own) for run, own in groupby(some, lambda c: c.run)}
    one_run = len({capture.run for capture in among}) == 1
    listed = "; ".join(
        ranks if one_run else f"{ranks} (run {run})" for run, ranks in by_run.items()
    )
    return f"{listed} of job {some[0].job!r}"
