"""Run a user's query and write its result, once or at a prompt."""

import importlib
import importlib.util
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection as Connection
from duckdb import DuckDBPyRelation as Relation

from rankhouse.querying.drawing import draw
from rankhouse.schemas import PUBLIC_TABLES
from rankhouse.schemas.errors import RankhouseError
from rankhouse.transforms.engine.sql_text import literal

_COPY_OPTIONS = {
    "csv": "FORMAT csv, HEADER",
    "json": "FORMAT json, ARRAY true",
    "parquet": "FORMAT parquet, COMPRESSION zstd",
}


def write_result(db: Connection, query: str, format_name: str, output: Path | None) -> None:
    try:
        statements = db.extract_statements(query)
        for statement in statements:
            with _prepared(db, statement) as result:
                if result is None:
                    continue  # such as SET
                if statement is not statements[-1]:
                    result.fetchall()  # only the last result is written, but any can fail
                elif format_name == "table":
                    draw(result, output, is_plan=statement.type == duckdb.StatementType.EXPLAIN)
                else:
                    _copy(db, result, format_name, output)
    except duckdb.CatalogException as error:
        raise RankhouseError(f"{error}\n`rankhouse tables` lists the tables") from error
    except duckdb.Error as error:
        raise RankhouseError(str(error)) from error


@contextmanager
def _prepared(db: Connection, statement: duckdb.Statement) -> Iterator[Relation | None]:
    """Prepare a statement. If it joins `captures` to get `run`, hide the other tables' own."""
    try:
        result = db.sql(statement)
    except duckdb.BinderException as error:
        if 'ambiguous reference to column name "run"' not in str(error).lower():
            raise
    else:
        yield result
        return
    for name in (table.name for table in PUBLIC_TABLES if table.gains_run):
        rows = f"SELECT * EXCLUDE (run) FROM warehouse.{name}"
        db.execute(f"CREATE OR REPLACE VIEW memory.{name} AS {rows}")
    db.execute("SET search_path = 'memory.main,warehouse.main'")
    try:
        yield db.sql(statement)
    finally:
        db.execute("USE warehouse")


def _copy(db: Connection, result: Relation, format_name: str, output: Path | None) -> None:
    db.register("_result", result)
    columns = [
        _lossless('"{}"'.format(name.replace('"', '""')), column_type, format_name)
        for name, column_type, *_ in db.execute("DESCRIBE _result").fetchall()
    ]
    query = f"SELECT {', '.join(columns)} FROM _result"
    with tempfile.TemporaryDirectory() as folder:
        path = output.absolute() if output else Path(folder, "result")
        db.execute(f"COPY ({query}) TO {literal(str(path))} ({_COPY_OPTIONS[format_name]})")
        if not output:
            with path.open("rb") as file:
                sys.stdout.flush()
                shutil.copyfileobj(file, sys.stdout.buffer)


def _lossless(column: str, column_type: str, format_name: str) -> str:
    if column_type == "HUGEINT" and format_name == "parquet":
        return f"{column}::DECIMAL(38) AS {column}"  # a sum of integers would become a double
    if column_type in ("DOUBLE", "FLOAT") and format_name == "json":
        return f"CASE WHEN isfinite({column}) THEN {column} END AS {column}"  # JSON has no NaN
    return column


def prompt(db: Connection, format_name: str, output: Path | None) -> None:
    if importlib.util.find_spec("readline"):
        importlib.import_module("readline")  # gives input() its history and editing
    print("End a query with ;  Try SHOW TABLES;  Ctrl-D leaves.", file=sys.stderr)
    query = ""
    while True:
        try:
            query += input("      ...> " if query else "rankhouse> ") + "\n"
            if query.strip(" ;\n").lower() in ("exit", "quit", ".exit", ".quit"):
                return
            if query.rstrip().endswith(";") or not query.strip():
                finished, query = query, ""
                if finished.strip():
                    write_result(db, finished, format_name, output)
        except RankhouseError as error:
            print(error, file=sys.stderr)
        except KeyboardInterrupt:
            query = ""
            print(file=sys.stderr)
        except EOFError:
            print(file=sys.stderr)
            return
