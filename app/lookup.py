"""Find the job or run that the user named, or say which ones there are."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from duckdb import DuckDBPyConnection

from rankhouse.schemas.errors import RankhouseError
from rankhouse.sources.io.duck import as_records

_MOST_LISTED = 40


def records(
    db: DuckDBPyConnection, query: str, parameters: Sequence[Any] | Mapping[str, Any] = ()
) -> list[dict[str, Any]]:
    return as_records(db.execute(query, parameters))


def unknown(what: str, existing: Iterable[object]) -> RankhouseError:
    names = list(map(str, existing))
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    listed = ", ".join(names[:_MOST_LISTED]) or "none"
    return RankhouseError(f"there is no {what}. Those that exist: {listed}{more}")


def job_names(db: DuckDBPyConnection) -> list[str]:
    return [job for (job,) in db.execute("SELECT DISTINCT job FROM runs ORDER BY job").fetchall()]


def require_job(db: DuckDBPyConnection, job: str) -> None:
    if job not in (jobs := job_names(db)):
        raise unknown(f"job {job!r}", jobs)


def find_run(db: DuckDBPyConnection, name: str) -> tuple[str, int]:
    """Read `JOB@RUN`, or `JOB` for its latest run, preferring one that has steps."""
    job, _, number = name.rpartition("@")
    if not (job and number.isdecimal()) or name in job_names(db):
        job, number = name, ""
    require_job(db, job)
    query = f"SELECT run FROM {'runs' if number else 'latest_runs'} WHERE job = ? ORDER BY run"
    runs = [run for (run,) in db.execute(query, [job]).fetchall()]
    if number and int(number) not in runs:
        raise unknown(f"run {number} of job {job!r}", runs)
    return job, int(number or runs[0])
