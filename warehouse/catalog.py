"""Build and open `catalog.duckdb`: a commented view per table, over explicit lists of files."""

import tempfile
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import duckdb

from rankhouse.schemas import PUBLIC_TABLES
from rankhouse.schemas.bookkeeping import PROBLEMS
from rankhouse.schemas.errors import Problem, RankhouseError
from rankhouse.schemas.model import Stage, Table
from rankhouse.transforms.duck import as_os_error, connect_offline
from rankhouse.transforms.recipes import table_sql
from rankhouse.transforms.sql_text import TableFile, literal, select_files, typed_columns
from rankhouse.warehouse.state import CATALOG_FILE, require_state

_OLDEST_CLIENT = "v1.4.0"
_MANY_FILES, _TOO_MANY_FILES = 32, 1000
_COPIED_BYTES = 4 * 10**6


def draft_catalog(path: Path) -> None:
    """Write every view with its comments but no rows. That is the slow part, and needs no data."""
    statements = []
    for table in sorted(PUBLIC_TABLES, key=lambda table: table.stage is Stage.VIEW):
        if table.stage is Stage.VIEW:
            query = f"SELECT {typed_columns(table)} FROM (\n{table_sql()[table.name]}\n)"
        else:
            statements.append(_rows_macro(table, select_files(table, ())))
            query = f"FROM _rows_of_{table.name}()"
        statements += [f"CREATE VIEW {table.name} AS {query}", *_comments(table, "VIEW")]
    _execute(path, statements)


def fill_catalog(
    path: Path, files: Mapping[str, Sequence[TableFile]], problems: Iterable[Problem]
) -> None:
    """Point a draft's views at their files."""
    statements = []
    for table in PUBLIC_TABLES:
        if table.stage is Stage.VIEW:
            continue
        sources = files.get(table.name, ())
        query = select_files(table, sources, by_job=True)
        if table is PROBLEMS:
            query += _loose_problems(problems)
        if _is_worth_copying(table, sources):
            statements += [f"DROP VIEW {table.name}", f"CREATE TABLE {table.name} AS {query}"]
            statements += _comments(table, "TABLE")
        elif sources or table is PROBLEMS:
            statements.append(_rows_macro(table, query))
    _execute(path, statements)
    # Opening it read-write would lock out every other reader.
    path.chmod(0o444)


def open_catalog(root: Path) -> duckdb.DuckDBPyConnection:
    """Open the latest catalog read-only."""
    state = require_state(root)
    if state.catalog is None:
        raise RankhouseError(f"no ingest into {root} has finished yet, so it has nothing to show")
    if state.was_moved(root) or not (root / CATALOG_FILE).exists():
        fault = f"was built at {state.root}" if state.was_moved(root) else "is missing"
        raise RankhouseError(
            f"the catalog of {root} {fault}. No data is lost; run: rankhouse rebuild -w {root}"
        )
    spill = Path(tempfile.gettempdir(), f"rankhouse-{uuid.uuid4().hex}")
    # DuckDB caches connections by path, and would hand back the catalog from before a publish.
    connection = connect_offline(temp_directory=str(spill), parquet_metadata_cache=True)
    try:
        connection.execute(f"ATTACH {literal(str(root / CATALOG_FILE))} AS warehouse (READ_ONLY)")
    except duckdb.Error as error:
        connection.close()
        raise RankhouseError(
            f"cannot open the catalog of {root}: {error}. If it is damaged, or a DuckDB shell has "
            f"it open for writing, run: rankhouse rebuild -w {root}"
        ) from error
    return connection.execute("USE warehouse")


def _is_worth_copying(table: Table, sources: Sequence[TableFile]) -> bool:
    """Listing many small files would take a query longer than reading their rows."""
    if table.stage is Stage.BASE or not _MANY_FILES <= len(sources) <= _TOO_MANY_FILES:
        return False
    return sum(source.path.stat().st_size for source in sources) <= _COPIED_BYTES


def _rows_macro(table: Table, query: str) -> str:
    """Replacing a view would lose its comments, so its files are listed in a macro."""
    return f"CREATE OR REPLACE MACRO _rows_of_{table.name}() AS TABLE {query}"


def _comments(table: Table, kind: str) -> list[str]:
    return [
        f"COMMENT ON {kind} {table.name} IS {literal(table.doc)}",
        *(f'COMMENT ON COLUMN {table.name}."{c.name}" IS {literal(c.doc)}' for c in table.columns),
    ]


def _execute(path: Path, statements: list[str]) -> None:
    config = {"storage_compatibility_version": _OLDEST_CLIENT, "threads": 1}
    try:
        with closing(connect_offline(str(path), **config)) as catalog:
            catalog.execute(";\n".join(["BEGIN", *statements, "COMMIT", "CHECKPOINT"]))
    except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        raise as_os_error(error) from error


def _loose_problems(problems: Iterable[Problem]) -> str:
    rows = ", ".join(
        f"({literal(each.path)}, {literal(each.severity)}, {literal(each.message)})"
        for each in dict.fromkeys(problems)
    )
    return rows and f" UNION ALL SELECT NULL, *, NULL, NULL FROM (VALUES {rows})"
