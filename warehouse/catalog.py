"""Build and open `catalog.duckdb`: a commented view per table, over explicit lists of files."""

import os
import shlex
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from rankhouse.schemas import PUBLIC_TABLES, TABLES
from rankhouse.schemas.bookkeeping import PROBLEMS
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
from rankhouse.warehouse.files import DamageError
from rankhouse.warehouse.layout import CATALOG_FILE, STATE_FILE
from rankhouse.warehouse.packs import run_lookup, select_packs, with_run
from rankhouse.warehouse.records import is_in_this_format
from rankhouse.warehouse.state import State, is_same_folder, read_state, require_warehouse

_OLDEST_CLIENT = "v1.4.0"
_FALSE = "always_false"  # see select_files


def draft_catalog(path: Path) -> None:
    """Write every view and macro, with comments but no rows. This is slow, but needs no data."""
    statements = [
        f"CREATE MACRO _version() AS {literal(built_in_version())}",
        "CREATE MACRO _run_of(capture) AS 1::BIGINT",
    ]
    created: set[str] = set()
    published = published_macros()
    for name in creation_order([*(table.name for table in PUBLIC_TABLES), *published], created):
        created.add(name)
        if table := TABLES.get(name):
            if is_stored(name):
                statements.append(_rows_macro(table, with_run(table, select_files(table, ()))))
                rows = f"FROM _rows_of_{name}(false)"
            else:
                rows = f"SELECT {cast(table.catalog_columns)} FROM (\n{definitions()[name].text}\n)"
            statements += [f"CREATE VIEW {name} AS {rows}", *_comments(table)]
        else:
            statements.append(definitions()[name].text)
    for name, macro in published.items():
        kind = "MACRO TABLE" if macro.helper and macro.helper[3] else "MACRO"
        statements.append(f"COMMENT ON {kind} {name} IS {literal(macro.comment)}")
    with _editing(path) as catalog:
        catalog.execute(";\n".join(statements))


def fill_catalog(path: Path, root: Path, state: State) -> None:
    """Point a draft's views at the files of this state. None of them is opened."""
    own_files, runs = _own_files(root, state)
    statements = [f"CREATE MACRO _root() AS {literal(str(root))}", *run_lookup(runs)]
    for table in (table for table in PUBLIC_TABLES if is_stored(table.name)):
        selects = select_packs(root, table, state.packs, false=_FALSE)
        if files := own_files.get(table.name):
            selects.append(with_run(table, select_files(table, files, by_job=True, false=_FALSE)))
        if table is PROBLEMS:
            selects += _problems_outside_tables(state)
        if selects:
            statements.append(_rows_macro(table, " UNION ALL ".join(selects)))
    with _editing(path) as catalog:
        catalog.execute(";\n".join(statements))
    path.chmod(0o444)  # a user who opened it read-write would lock out every other reader


def open_catalog(root: Path) -> duckdb.DuckDBPyConnection:
    """Open the latest catalog read-only.

    If it is missing, or was built in another place or by another release, this builds a private
    one. Nothing is written to the warehouse, which may be read-only.
    """
    require_warehouse(root)
    state = None
    if not is_in_this_format(root / STATE_FILE):
        with suppress(DamageError):  # the catalog needs no state
            state = read_state(root)  # refuses a newer format
    if (root / CATALOG_FILE).exists():
        connection = _attach(root / CATALOG_FILE, root)
        with suppress(duckdb.CatalogException):  # the first release wrote neither macro
            ((version, place),) = connection.sql("SELECT _version(), _root()").fetchall()
            if version == built_in_version() and is_same_folder(place, root):
                return connection
        connection.close()
    try:
        state = state or read_state(root)
    except DamageError as error:
        raise RankhouseError(f"{error}. {repair_advice(root)}") from error
    if not state or state.catalog is None:
        raise RankhouseError(f"no ingest into {root} has finished yet, so it has nothing to show")
    if state.jobs_without_pack():
        raise RankhouseError(f"a repair of {root} was interrupted. {repair_advice(root)}")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        draft_catalog(path := Path(folder, CATALOG_FILE))
        fill_catalog(path, root, state)
        return _attach(path, root)  # an open file stays readable after it is deleted


def repair_advice(root: Path) -> str:
    return f"To mend the warehouse, run: rankhouse verify --repair -w {shlex.quote(str(root))}"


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
            f"cannot open the catalog of {root}: {error}. It is damaged, or a DuckDB shell has it "
            f"open for writing. {repair_advice(root)}"
        ) from error


def _own_files(root: Path, state: State) -> tuple[dict[str, list[TableFile]], dict[str, int]]:
    """Return the files that are read where their jobs keep them, and the runs of their captures."""
    version = version_with(state.settings)
    files = defaultdict(list)
    runs: dict[str, int] = {}
    for entry in state.jobs.values():
        if entry.is_set_aside:
            continue
        paths = [path for path in entry.files if path.endswith(".parquet")]
        for path in paths:
            if table := TABLES.get(os.path.basename(path).removesuffix(".parquet")):
                may_differ = entry.version != version and table.stage is not Stage.BASE
                hidden = tuple(entry.hidden.get(path, ()))
                files[table.name].append(TableFile(root / path, hidden, may_differ))
        if paths:
            runs |= {each.id: each.run for each in entry.captures if each.run and each.run > 1}
    return files, runs


def _rows_macro(table: Table, rows: str) -> str:
    """List a table's files in a macro, because replacing its view would lose the comments."""
    return f"CREATE OR REPLACE MACRO _rows_of_{table.name}({_FALSE}) AS TABLE {rows}"


def _comments(table: Table) -> list[str]:
    return [f"COMMENT ON VIEW {table.name} IS {literal(table.doc)}"] + [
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


def _problems_outside_tables(state: State) -> list[str]:
    """Select the problems that the state holds: those of folders, and of damaged jobs."""
    problems = [(None, problem) for own in state.problems.values() for problem in own]
    of_jobs = [(name, entry.problem) for name, entry in state.jobs.items() if entry.problem]
    rows = ", ".join(
        f"({', '.join(map(literal, (job, each.path, each.severity, each.message)))})"
        for job, each in dict.fromkeys([*problems, *of_jobs])
    )
    own = "SELECT job::VARCHAR AS job, path, severity, message, NULL::BIGINT AS rank"
    nulls = "NULL::VARCHAR AS capture, NULL::BIGINT AS run"
    return (
        [f"{own}, {nulls} FROM (VALUES {rows}) own(job, path, severity, message)"] if rows else []
    )
