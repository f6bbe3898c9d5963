"""A DuckDB database that sees the tables of some captures, within a memory limit."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import pyarrow as pa

from rankhouse.schemas import TABLES
from rankhouse.schemas.arrow import from_records
from rankhouse.schemas.model import Table
from rankhouse.sources.io.duck import as_records, connect_bounded, quiet_cursor, true_errors
from rankhouse.transforms.engine.definitions import creation_order, definitions, is_stored
from rankhouse.transforms.engine.settings import Settings
from rankhouse.transforms.engine.sql_text import (
    TableFile,
    cast,
    copy_to_parquet,
    literal,
    select_files,
    with_formulas,
)

T = TypeVar("T")
R = TypeVar("R")
CAPTURE_ORDER = "_capture_order"


class Session:
    """Each table, helper and macro is created when it is first needed.

    Any thread may use it. It sees one job, or several small ones, as `sharing.py` explains.
    """

    def __init__(
        self,
        jobs: Sequence[str],
        files: Mapping[str, Sequence[TableFile]],
        settings: Settings,
        scratch: Path,
        memory_bytes: int,
        threads: int = 1,
    ) -> None:
        self.jobs, self.settings, self.scratch = sorted(jobs), settings, scratch
        self.is_shared = len(jobs) > 1
        self.memory_bytes, self.threads = memory_bytes, threads
        self.lacked_memory = False  # some result was left out, which more memory would give
        self._files = dict(files)
        self._created: set[str] = set()
        self._creating = threading.Lock()
        self._of_thread = threading.local()
        self._database = connect_bounded(scratch / "spill", memory_bytes, threads)
        self._database.execute("SET GLOBAL parquet_metadata_cache = true")
        self._database.execute("SET GLOBAL enable_external_file_cache = false")
        # DuckDB compares every pair where it expects few rows, as it does after an unnest.
        self._database.execute("SET GLOBAL asof_loop_join_threshold = 0")

    @property
    def _connection(self) -> duckdb.DuckDBPyConnection:
        own = vars(self._of_thread)
        if "cursor" not in own:
            own["cursor"] = quiet_cursor(self._database)
            for name, value in self.settings.variables().items():
                own["cursor"].execute(f"SET VARIABLE {name} = {literal(value)}")
        cursor: duckdb.DuckDBPyConnection = own["cursor"]
        return cursor

    def close(self) -> None:
        self._database.close()

    def execute(self, sql: str) -> duckdb.DuckDBPyConnection:
        with true_errors():
            return self._connection.execute(sql)

    def is_one_select(self, sql: str) -> bool:
        statements = self._connection.extract_statements(sql)
        return [statement.type for statement in statements] == [duckdb.StatementType.SELECT]

    def records(self, sql: str) -> list[dict[str, Any]]:
        """Fetch a small result."""
        return as_records(self.execute(sql))

    def relation(self, table: str) -> duckdb.DuckDBPyRelation:
        return self._connection.sql(f"FROM {table}")

    @cached_property
    def owners(self) -> dict[str, pa.Array]:
        """The columns job, rank and capture. A capture's number is its position in them."""
        self.need([CAPTURE_ORDER])
        rows = self.relation(CAPTURE_ORDER).order("capture_number").to_arrow_table()
        return {name: rows[name].combine_chunks() for name in ("job", "rank", "capture")}

    def query_for(self, rows: pa.Table) -> str:
        """Return a query that reads these rows, in this thread and until its next call."""
        self._connection.register("_rows", rows)
        return "FROM _rows"

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Spread calls over the session's threads, which see the tables as this thread does."""
        if self.threads == 1:
            return list(map(function, items))
        ((schemas,),) = self.execute("SELECT current_setting('search_path')").fetchall()
        set_path = f"SET search_path = {literal(schemas)}"
        with ThreadPoolExecutor(self.threads, "", self.execute, (set_path,)) as threads:
            return list(threads.map(function, items))

    @contextmanager
    def replacing(self, queries: Mapping[str, str]) -> Iterator[None]:
        """In this thread, let these table names stand for other rows. `main.NAME` is the table."""
        self.execute("CREATE SCHEMA replaced")
        for name, query in queries.items():
            self.execute(f"CREATE VIEW replaced.{name} AS {query}")
        self.execute("SET search_path = 'replaced,main'")
        yield
        self.execute("RESET search_path; DROP SCHEMA replaced CASCADE")

    @property
    def tables(self) -> list[Table]:
        """The declared tables that have been needed so far."""
        return [TABLES[name] for name in sorted(self._created.intersection(TABLES))]

    def has(self, name: str) -> bool:
        return name in self._created

    def provide(self, table: Table, records: Sequence[Mapping[str, Any]]) -> None:
        """Fill a table from memory instead of from files."""
        rows = self.query_for(from_records(table, records))
        self.execute(f"CREATE TABLE {table.name} AS SELECT {with_formulas(table)} {rows}")
        self._created.add(table.name)

    def need(self, names: Iterable[str]) -> None:
        with self._creating:
            for name in creation_order(names, self._created):
                self.create(name)

    def create(self, name: str) -> None:
        """Create one thing whose inputs exist. Unlike `need`, this holds up no other thread."""
        if name in TABLES:
            # Every query would otherwise open the small file of each job again.
            is_copied = self.is_shared and len(self._files.get(name, ())) > 1
            kind = "TABLE" if is_copied else "VIEW"
            statement = f"CREATE {kind} {name} AS {self._rows_of(TABLES[name])}"
        else:
            statement = definitions()[name].text
        # DuckDB would otherwise plan each view twice: here, and in the query that reads it.
        self.execute(
            statement.replace(f"VIEW {name} AS", f"VIEW {name} WITH (defer_binding) AS", 1)
        )
        self._created.add(name)

    def drop(self, helper_table: str) -> None:
        self.execute(f"DROP TABLE {helper_table}")
        self._created.remove(helper_table)

    def read_from(self, table: Table, path: Path | None) -> None:
        """Take a table that has just been computed from this file. Without one, it has no rows."""
        self._files[table.name] = [TableFile(path)] if path else []

    def one_file_of(self, table: Table) -> Path:
        """Return a Parquet file with a table's rows. It may also have some of other captures."""
        self.need([table.name])
        files = self._files.get(table.name, ())
        if len(files) == 1:
            return files[0].path
        path = self.scratch / f"{table.name}.copy"
        self.execute(copy_to_parquet(table, f"FROM {table.name}", path))
        return path

    def _rows_of(self, table: Table) -> str:
        if is_stored(table.name):
            return select_files(table, self._files.get(table.name, ()))
        return f"SELECT {cast(table.columns)} FROM (\n{definitions()[table.name].text}\n)"
