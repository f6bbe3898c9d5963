"""Find the job or run that the user named, or say which ones there are."""

import os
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
    """Read `JOB@RUN`, `JOB@prev` or `JOB`. A job's own name may hold an @."""
    job, _, number = name.rpartition("@")
    if not (job and (number.isdecimal() or number == "prev")) or _has_job(db, name):
        return name, None
    return job, previous_run(db, *find_run(db, job)) if number == "prev" else int(number)


def previous_run(db: DuckDBPyConnection, job: str, run: int) -> int:
    """Return the last run with steps before this one."""
    query = "SELECT run FROM runs WHERE job = ? AND (step_ns > 0 OR run = ?) ORDER BY start_ns, run"
    runs: list[int] = [each for (each,) in db.execute(query, [job, run]).fetchall()]
    if runs[0] == run:
        raise RankhouseError(f"job {job!r} has no run with steps before run {run}")
    return runs[runs.index(run) - 1]


def newest_run(db: DuckDBPyConnection, job: str) -> int:
    """Return the last run, even if it is broken. One without times follows those loaded before."""
    query = """
        SELECT run FROM runs WHERE job = ?
        ORDER BY coalesce(start_ns, max(start_ns) OVER (ORDER BY run)) DESC, run DESC"""
    run: int = db.execute(query, [job]).fetchall()[0][0]
    return run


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


def unread_input(db: DuckDBPyConnection, job: str, run: int) -> str | None:
    """Name a file beside this run's captures that could not be read, and may hold a later run."""
    query = """
        SELECT DISTINCT problem.path, start_ns
        FROM (FROM problems WHERE job IS NULL AND severity = 'error') AS problem
        JOIN (FROM captures WHERE job = ? AND run = ?) AS capture
            ON starts_with(capture.path, parse_dirpath(problem.path) || '/')
        ORDER BY ALL"""
    for path, start_ns in db.execute(query, [job, run]).fetchall():
        if not os.path.exists(path) or os.stat(path).st_mtime_ns >= (start_ns or 0):
            return f"{path} could not be read, and may hold a newer run"
    return None


def choose_run(db: DuckDBPyConnection, job: str, run: int) -> None:
    """Make `of_run('table')` give this run's rows."""
    db.execute("SET VARIABLE job = ?", [job])
    db.execute("SET VARIABLE run = ?", [run])
    db.execute(_OF_RUN)


def stored_query(package: str, name: str) -> str:
    return (files(package) / "queries" / f"{name}.sql").read_text("utf-8")
