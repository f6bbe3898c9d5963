"""Which captures an export is about, and which of them have the data for it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from duckdb import DuckDBPyConnection

from rankhouse.lookup import require_job, unknown
from rankhouse.schemas.errors import RankhouseError
from rankhouse.transforms.sql_text import literal

_MOST_RANKS_NAMED = 8


@dataclass(frozen=True)
class Capture:
    """The columns of `captures` that an export needs."""

    job: str
    run: int
    rank: int
    capture: str
    status: str
    device_id: int | None
    level: int | None
    cann_version: str | None
    counter_group: str | None

    def rows(self, table: str) -> str:
        """Give SQL for its rows of a table. Job and rank spare DuckDB the files of others."""
        return (
            f"(FROM {table} WHERE job = {literal(self.job)} AND rank = {self.rank} "
            f"AND capture = {literal(self.capture)})"
        )


@dataclass(frozen=True)
class Kind:
    table: str  # a capture without rows here has nothing to export
    write: Callable[[DuckDBPyConnection, Capture, Path], Iterable[Path]]
    needs: Callable[[Capture], str]  # what would give it such rows


def select_captures(
    db: DuckDBPyConnection, job: str, run: int | None, rank: int | None
) -> list[Capture]:
    require_job(db, job)
    columns = ", ".join(field.name for field in fields(Capture))
    query = f"SELECT {columns} FROM captures WHERE job = ? ORDER BY run, rank"
    captures = [Capture(*row) for row in db.execute(query, [job]).fetchall()]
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
    db: DuckDBPyConnection, kind: Kind, captures: Sequence[Capture], warn: Callable[[str], None]
) -> list[Capture]:
    """Leave out those with nothing to export, and say why: as an error if none is left."""
    query = f"SELECT DISTINCT capture FROM {kind.table} WHERE job = ?"
    filled = {capture for (capture,) in db.execute(query, [captures[0].job]).fetchall()}
    by_cause: dict[str, list[Capture]] = defaultdict(list)
    for capture in captures:
        if capture.status == "failed":
            by_cause["the capture failed to load; `rankhouse status` says why"].append(capture)
        elif capture.capture not in filled:
            by_cause[kind.needs(capture)].append(capture)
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


def named(some: Sequence[Capture], among: Sequence[Capture]) -> str:
    """Name captures by rank, and also by run where there are several."""
    one_run = len({capture.run for capture in among}) == 1
    names = [f"{each.rank}" if one_run else f"{each.rank} (run {each.run})" for each in some]
    rest = len(names) - _MOST_RANKS_NAMED
    listed = ", ".join(names[:_MOST_RANKS_NAMED]) + (f" and {rest} more" if rest > 0 else "")
    return f"{'ranks' if names[1:] else 'rank'} {listed} of job {some[0].job!r}"
