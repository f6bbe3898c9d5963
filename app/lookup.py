"""Find the job or run that the user named, or say which ones there are."""

from collections.abc import Mapping, Sequence
from typing import Any

from duckdb import DuckDBPyConnection

from rankhouse.schemas.errors import RankhouseError, unknown
from rankhouse.sources.io.duck import as_records


def records(
    db: DuckDBPyConnection, query: str, parameters: Sequence[Any] | Mapping[str, Any] = ()
) -> list[dict[str, Any]]:
    return as_records(db.execute(query, parameters))


def job_names(db: DuckDBPyConnection) -> list[str]:
    return [job for (job,) in db.execute("SELECT DISTINCT job FROM runs ORDER BY job").fetchall()]


def _has_job(db: DuckDBPyConnection, job: str) -> bool:
    return bool(db.execute("SELECT 1 FROM runs WHERE job = ? LIMIT 1", [job]).fetchall())


def require_job(db: DuckDBPyConnection, job: str) -> None:
    if not _has_job(db, job):
        set_aside = db.execute("SELECT message FROM problems WHERE job = ?", [job]).fetchone()
        raise RankhouseError(set_aside[0]) if set_aside else unknown(f"job {job!r}", job_names(db))


def find_run(db: DuckDBPyConnection, name: str) -> tuple[str, int]:
    """Read `JOB@RUN`, or `JOB` for its latest run, preferring one that has steps."""
    job, _, number = name.rpartition("@")
    if not (job and number.isdecimal()) or _has_job(db, name):
        job, number = name, ""
    require_job(db, job)
    query = f"SELECT run FROM {'runs' if number else 'latest_runs'} WHERE job = ? ORDER BY run"
    runs = [run for (run,) in db.execute(query, [job]).fetchall()]
    if number and int(number) not in runs:
        raise unknown(f"run {number} of job {job!r}", runs)
    return job, int(number or runs[0])
