"""Find the job or run that the user named, or say which ones there are."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

from duckdb import DuckDBPyConnection

from rankhouse.schemas.errors import RankhouseError, unknown
from rankhouse.sources.io.duck import as_records

# A filter on the job, unlike a join, lets DuckDB skip the files of all other jobs.
_OF_RUN = """
    CREATE OR REPLACE TEMP MACRO of_run(source) AS TABLE
    FROM query_table(source) WHERE job = getvariable('job') AND run = getvariable('run')
"""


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


def split_run(db: DuckDBPyConnection, name: str) -> tuple[str, int | None]:
    """Read `JOB@RUN` or `JOB`. A job's own name may hold an @."""
    job, _, number = name.rpartition("@")
    is_run = job and number.isdecimal() and not _has_job(db, name)
    return (job, int(number)) if is_run else (name, None)


def find_run(db: DuckDBPyConnection, name: str) -> tuple[str, int]:
    """Read `JOB@RUN`, or `JOB` for its latest run, preferring one that has steps."""
    job, number = split_run(db, name)
    require_job(db, job)
    query = (
        f"SELECT run FROM {'latest_runs' if number is None else 'runs'} WHERE job = ? ORDER BY run"
    )
    runs = [run for (run,) in db.execute(query, [job]).fetchall()]
    if number is not None and number not in runs:
        raise unknown(f"run {number} of job {job!r}", runs)
    return job, runs[0] if number is None else number


def choose_run(db: DuckDBPyConnection, job: str, run: int) -> None:
    """Make `of_run('table')` give this run's rows."""
    db.execute("SET VARIABLE job = ?", [job])
    db.execute("SET VARIABLE run = ?", [run])
    db.execute(_OF_RUN)


def stored_query(package: str, name: str) -> str:
    return (files(package) / "queries" / f"{name}.sql").read_text("utf-8")
