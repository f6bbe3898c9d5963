"""Read what the report shows: one list of rows for each file in queries/."""

from importlib.resources import files
from typing import Any

from duckdb import DuckDBPyConnection

from rankhouse.lookup import records

Row = dict[str, Any]
Facts = dict[str, list[Row]]

# A filter on the job, unlike a join, lets DuckDB skip the files of all other jobs.
_OF_RUN = """
    CREATE OR REPLACE TEMP MACRO of_run(source) AS TABLE
    FROM query_table(source) WHERE job = getvariable('job') AND run = getvariable('run')
"""


def read_facts(db: DuckDBPyConnection, job: str, run: int) -> Facts:
    db.execute("SET VARIABLE job = ?", [job])
    db.execute("SET VARIABLE run = ?", [run])
    db.execute(_OF_RUN)
    return {
        query.name.removesuffix(".sql"): records(db, query.read_text("utf-8"))
        for query in (files(__package__) / "queries").iterdir()
        if query.name.endswith(".sql")
    }
