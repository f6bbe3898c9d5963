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


def build_catalog(
    path: Path, files: Mapping[str, Sequence[TableFile]], problems: Iterable[Problem]
) -> None:
    statements = ["BEGIN"]
    for table in sorted(PUBLIC_TABLES, key=lambda table: table.stage is Stage.VIEW):
        sources = files.get(table.name, ())
        if table.stage is Stage.VIEW:
            query = f"SELECT {typed_columns(table)} FROM (\n{table_sql()[table.name]}\n)"
        else:
            query = select_files(table, sources, by_job=True)
        if table is PROBLEMS:
            query += _loose_problems(problems)
        statements += _define(table, query, copied=_is_worth_copying(table, sources))
    try:
        config = {"storage_compatibility_version": _OLDEST_CLIENT, "threads": 1}
        with closing(connect_offline(str(path), **config)) as catalog:
            catalog.execute(";\n".join([*statements, "COMMIT", "CHECKPOINT"]))
    except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        raise as_os_error(error) from error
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


def _define(table: Table, query: str, *, copied: bool) -> list[str]:
    name = table.name
    if copied:
        definition = [f"CREATE TABLE {name} AS {query}"]
    else:
        # Each comment copies the view's whole query, so the long list of files is kept apart.
        definition = [
            f"CREATE MACRO _rows_of_{name}() AS TABLE {query}",
            f"CREATE VIEW {name} AS FROM _rows_of_{name}()",
        ]
    return [
        *definition,
        f"COMMENT ON {'TABLE' if copied else 'VIEW'} {name} IS {literal(table.doc)}",
        *(f'COMMENT ON COLUMN {name}."{c.name}" IS {literal(c.doc)}' for c in table.columns),
    ]


def _loose_problems(problems: Iterable[Problem]) -> str:
    rows = ", ".join(
        f"({literal(each.path)}, {literal(each.severity)}, {literal(each.message)})"
        for each in dict.fromkeys(problems)
    )
    return rows and f" UNION ALL SELECT NULL, *, NULL, NULL FROM (VALUES {rows})"
