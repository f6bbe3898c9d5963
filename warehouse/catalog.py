"""Build and open `catalog.duckdb`: a commented view per table, over explicit lists of files."""

import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from rankhouse.schemas import PUBLIC_TABLES, TABLES
from rankhouse.schemas.bookkeeping import CAPTURES, PROBLEMS
from rankhouse.schemas.errors import RankhouseError
from rankhouse.schemas.model import Stage, Table
from rankhouse.sources.io.duck import as_os_error, connect_offline
from rankhouse.transforms.engine.definitions import (
    built_in_version,
    creation_order,
    definitions,
    is_stored,
    published_macros,
    version_with,
)
from rankhouse.transforms.engine.sql_text import TableFile, cast, literal, select_files
from rankhouse.warehouse.manifest import Job, table_files
from rankhouse.warehouse.state import CATALOG_FILE, State, read_jobs, require_state

_OLDEST_CLIENT = "v1.4.0"
_MANY_FILES, _TOO_MANY_FILES = 32, 1000
_COPIED_BYTES = 4 * 10**6


def draft_catalog(path: Path) -> None:
    """Write every view and macro, with comments but no rows. This is slow, but needs no data."""
    statements = [
        f"CREATE MACRO _version() AS {literal(built_in_version())}",
        "CREATE MACRO _run_of(capture) AS NULL::BIGINT",
    ]
    created: set[str] = set()
    published = published_macros()
    for name in creation_order([*(table.name for table in PUBLIC_TABLES), *published], created):
        created.add(name)
        if table := TABLES.get(name):
            if is_stored(name):
                statements.append(_rows_macro(table, select_files(table, ())))
                rows = _with_run(table, f"FROM _rows_of_{name}()")
            else:
                rows = f"SELECT {cast(table.catalog_columns)} FROM (\n{definitions()[name].text}\n)"
            statements += [f"CREATE VIEW {name} AS {rows}", *_comments(table, "VIEW")]
        else:
            statements.append(definitions()[name].text)
    for name, macro in published.items():
        kind = "MACRO TABLE" if macro.helper and macro.helper[3] else "MACRO"
        statements.append(f"COMMENT ON {kind} {name} IS {literal(macro.comment)}")
    with _editing(path) as catalog:
        catalog.execute(";\n".join(statements))


def fill_catalog(path: Path, root: Path, state: State, jobs: Mapping[str, Job]) -> None:
    """Point a draft's views at the files of these jobs."""
    file_sets = [each for _, job in sorted(jobs.items()) for each in job.file_sets]
    files = table_files(root, file_sets, version_with(state.settings))
    with _editing(path) as catalog:
        statements = _run_lookup(catalog, files[CAPTURES.name])
        for table in (table for table in PUBLIC_TABLES if is_stored(table.name)):
            rows = select_files(table, files[table.name], by_job=True)
            if table is PROBLEMS:
                rows += _problems_outside_jobs(state)
            if _is_worth_copying(table, files[table.name]):
                statements.append(f"DROP VIEW {table.name}")
                statements.append(f"CREATE TABLE {table.name} AS {_with_run(table, rows)}")
                statements += _comments(table, "TABLE")
            elif files[table.name] or table is PROBLEMS:
                statements.append(_rows_macro(table, rows))
        catalog.execute(";\n".join(statements))
    path.chmod(0o444)  # a user who opened it read-write would lock out every other reader


def open_catalog(root: Path) -> duckdb.DuckDBPyConnection:
    """Open the latest catalog read-only.

    If it is missing, or was built in another place or by another release, this builds a private
    one from the manifests. Nothing is written to the warehouse, which may be read-only.
    """
    state = require_state(root)
    if state.catalog is None:
        raise RankhouseError(f"no ingest into {root} has finished yet, so it has nothing to show")
    if (root / CATALOG_FILE).exists() and not state.was_moved(root):
        connection = _attach(root / CATALOG_FILE, root)
        with suppress(duckdb.CatalogException):  # the first release wrote no version
            if connection.sql("SELECT _version()").fetchall() == [(built_in_version(),)]:
                return connection
        connection.close()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        draft_catalog(path := Path(folder, CATALOG_FILE))
        fill_catalog(path, root, state, read_jobs(root, state))
        return _attach(path, root)  # an open file stays readable after it is deleted


def _attach(path: Path, root: Path) -> duckdb.DuckDBPyConnection:
    spill = Path(tempfile.gettempdir(), f"rankhouse-{uuid.uuid4().hex}")
    # DuckDB caches connections by path, and would hand back the catalog from before a publish.
    connection = connect_offline(temp_directory=str(spill), parquet_metadata_cache=True)
    try:
        return connection.execute(
            f"ATTACH {literal(str(path))} AS warehouse (READ_ONLY); USE warehouse"
        )
    except duckdb.Error as error:
        connection.close()
        raise RankhouseError(
            f"cannot open the catalog of {root}: {error}. If it is damaged, or a DuckDB shell has "
            f"it open for writing, run: rankhouse rebuild -w {root}"
        ) from error


def _run_lookup(catalog: duckdb.DuckDBPyConnection, files: Sequence[TableFile]) -> list[str]:
    """Return the statements that define `_run_of(capture)`.

    A join would shuffle the rows of a table. A capture's position in an enum finds its run without
    one, and costs nothing in a query that does not ask for the run.
    """
    query = f"SELECT capture, run FROM ({select_files(CAPTURES, files)})"
    if not (runs := dict(catalog.execute(query).fetchall())):
        return []
    return [
        f"CREATE TYPE _capture_id AS ENUM ({', '.join(map(literal, runs))})",
        f"CREATE OR REPLACE MACRO _run_of(capture) AS ('{list(runs.values())}'::BIGINT[])"
        "[enum_code(try_cast(capture AS _capture_id))::BIGINT + 1]",
    ]


def _with_run(table: Table, rows: str) -> str:
    return f"SELECT *, _run_of(capture) AS run FROM ({rows})" if table.gains_run else rows


def _is_worth_copying(table: Table, files: Sequence[TableFile]) -> bool:
    """Whether listing the table's many small files would take longer than reading its rows."""
    if table.stage is Stage.BASE or not _MANY_FILES <= len(files) <= _TOO_MANY_FILES:
        return False
    return sum(file.path.stat().st_size for file in files) <= _COPIED_BYTES


def _rows_macro(table: Table, rows: str) -> str:
    """List a table's files in a macro, because replacing its view would lose the comments."""
    return f"CREATE OR REPLACE MACRO _rows_of_{table.name}() AS TABLE {rows}"


def _comments(table: Table, kind: str) -> list[str]:
    return [f"COMMENT ON {kind} {table.name} IS {literal(table.doc)}"] + [
        f'COMMENT ON COLUMN {table.name}."{column.name}" IS {literal(column.doc)}'
        for column in table.catalog_columns
    ]


@contextmanager
def _editing(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    config = {"storage_compatibility_version": _OLDEST_CLIENT, "threads": 1}
    try:
        with connect_offline(str(path), **config) as catalog:
            yield catalog.execute("BEGIN")
            catalog.execute("COMMIT; CHECKPOINT")
    except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        raise as_os_error(error) from error


def _problems_outside_jobs(state: State) -> str:
    problems = dict.fromkeys(problem for own in state.problems.values() for problem in own)
    rows = ", ".join(
        f"({literal(each.path)}, {literal(each.severity)}, {literal(each.message)})"
        for each in problems
    )
    return rows and f" UNION ALL SELECT NULL, *, NULL, NULL FROM (VALUES {rows})"
