"""A DuckDB connection that sees the tables of some captures of one job, within a memory limit."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from rankhouse.schemas import TABLES
from rankhouse.schemas.arrow import from_records
from rankhouse.schemas.model import Grain, Table
from rankhouse.sources.io.duck import RELEASE_MEMORY_EARLY, as_os_error, as_records, connect_bounded
from rankhouse.transforms.engine.definitions import creation_order, definitions, is_stored
from rankhouse.transforms.engine.settings import Settings
from rankhouse.transforms.engine.sql_text import (
    TableFile,
    cast,
    copy_to_parquet,
    file_list,
    literal,
    select_files,
    with_formulas,
)


class Session:
    """Each table, helper and macro is created when it is first needed."""

    def __init__(
        self,
        job: str,
        files: Mapping[str, Sequence[TableFile]],
        settings: Settings,
        scratch: Path,
        memory_bytes: int,
        threads: int = 1,
    ) -> None:
        self.settings = settings
        self.memory_bytes = memory_bytes
        self.lacked_memory = False  # some result was left out, which more memory would give
        self._job, self._scratch = job, scratch
        self._files = dict(files)
        self._created: set[str] = set()
        self._connection = connect_bounded(scratch / "spill", memory_bytes, threads)
        self.execute("SET parquet_metadata_cache = true; SET enable_external_file_cache = false")
        # DuckDB compares every pair where it expects few rows, as it does after an unnest.
        self.execute("SET asof_loop_join_threshold = 0")
        for name, value in settings.variables().items():
            self.execute(f"SET VARIABLE {name} = {literal(value)}")

    def close(self) -> None:
        self._connection.close()

    def release_memory_early(self) -> None:
        self.execute(RELEASE_MEMORY_EARLY)

    def execute(self, sql: str) -> duckdb.DuckDBPyConnection:
        try:
            return self._connection.execute(sql)
        except duckdb.IOException as error:
            raise as_os_error(error) from error

    def is_one_select(self, sql: str) -> bool:
        statements = self._connection.extract_statements(sql)
        return [statement.type for statement in statements] == [duckdb.StatementType.SELECT]

    def records(self, sql: str) -> list[dict[str, Any]]:
        """Fetch a small result."""
        return as_records(self.execute(sql))

    def relation(self, table: str) -> duckdb.DuckDBPyRelation:
        return self._connection.sql(f"FROM {table}")

    def spooled(
        self, parts: Iterable[tuple[str, pa.Table]], tables: Sequence[str]
    ) -> dict[str, str]:
        """Write each table's parts to a temporary file, and return the queries that read them.

        The parts may come from a query that is still running, which another query would end.
        """
        queries = {table: select_files(TABLES[table], ()) for table in tables}
        writers = {}
        with ExitStack() as stack:
            for table, part in parts:
                if table not in writers:
                    path = self._scratch / f"{table}.spooled"
                    writers[table] = stack.enter_context(pq.ParquetWriter(path, part.schema))
                    files = file_list([path])
                    queries[table] = f"FROM read_parquet({files}, hive_partitioning = false)"
                writers[table].write_table(part)
        return queries

    @contextmanager
    def replacing(self, queries: Mapping[str, str]) -> Iterator[None]:
        """Let these table names stand for other rows meanwhile. `main.NAME` is the table itself."""
        self.execute("CREATE SCHEMA replaced")
        for name, query in queries.items():
            self.execute(f"CREATE VIEW replaced.{name} AS {query}")
        self.execute("SET search_path = 'replaced,main'")
        yield
        self.execute("RESET search_path; DROP SCHEMA replaced CASCADE")

    @property
    def tables(self) -> list[Table]:
        """The declared tables that have been needed so far."""
        return [TABLES[name] for name in sorted(self._created & TABLES.keys())]

    def provide(self, table: Table, records: Sequence[Mapping[str, Any]]) -> None:
        """Fill a table from memory instead of from files."""
        self._connection.register("_rows", from_records(table, records))
        self.execute(f"CREATE TABLE {table.name} AS SELECT {with_formulas(table)} FROM _rows")
        self._created.add(table.name)

    def need(self, names: Iterable[str]) -> None:
        for name in creation_order(names, self._created):
            if name in TABLES:
                statement = f"CREATE VIEW {name} AS {self._rows_of(TABLES[name])}"
            else:
                statement = definitions()[name].text
            # DuckDB would otherwise plan each view twice: here, and in the query that reads it.
            self.execute(
                statement.replace(f"VIEW {name} AS", f"VIEW {name} WITH (defer_binding) AS", 1)
            )
            self._created.add(name)

    def _rows_of(self, table: Table) -> str:
        if is_stored(table.name):
            return select_files(table, self._files.get(table.name, ()))
        return f"SELECT {cast(table.columns)} FROM (\n{definitions()[table.name].text}\n)"

    def store(self, table: Table, rows: str | pa.Table, path: Path) -> int:
        """Write a query's or an Arrow table's rows as the declared table, and count them.

        This adds `job` and `rank`, casts and sorts. Without rows, it leaves no file.
        """
        if not isinstance(rows, str):
            self._connection.register("_rows", rows)
            rows = "FROM _rows"
        if table.grain is Grain.CAPTURE:
            own = f"SELECT COLUMNS(lambda name: name NOT IN ('job', 'rank')) FROM (\n{rows}\n)"
            source = f"({own}) JOIN (SELECT job, rank, capture FROM _captures) USING (capture)"
        else:
            own = f"COLUMNS(lambda name: name != 'job') FROM (\n{rows}\n)"
            source = f"(SELECT {literal(self._job)} AS job, {own})"
        order = [*(column.name for column in table.grain.value[1:]), *table.key]
        in_order = f"""SELECT {cast(table.stored_columns)} FROM {source}
            ORDER BY {", ".join(f'"{name}"' for name in order)}"""
        ((count,),) = self.execute(copy_to_parquet(table, in_order, path)).fetchall()
        if not count:
            path.unlink()
        self._files[table.name] = [TableFile(path)] if count else []
        return int(count)

    def drop_helpers(self, kept: Container[str]) -> None:
        """Free the memory of all other helper tables."""
        for name in self._created - TABLES.keys():
            if name not in kept and (helper := definitions()[name].helper) and helper[1] != "MACRO":
                self.execute(f"DROP {helper[1]} {name}")
                self._created.remove(name)
