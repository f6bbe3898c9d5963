"""Read what the report shows: one list of rows for each file in queries/."""

from importlib.resources import files
from typing import Any

from duckdb import DuckDBPyConnection

from rankhouse.lookup import choose_run, records

Row = dict[str, Any]
Facts = dict[str, list[Row]]


def read_facts(db: DuckDBPyConnection, job: str, run: int) -> Facts:
    choose_run(db, job, run)
    return {
        query.name.removesuffix(".sql"): records(db, query.read_text("utf-8"))
        for query in (files(__package__) / "queries").iterdir()
        if query.name.endswith(".sql")
    }
