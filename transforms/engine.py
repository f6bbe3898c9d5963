"""A DuckDB connection that sees the declared tables of some captures, within a memory limit."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import duckdb

from rankhouse.schemas import TABLES
from rankhouse.schemas.arrow import from_records
from rankhouse.schemas.columns import CAPTURE
from rankhouse.schemas.model import Stage, Table
from rankhouse.transforms.duck import as_os_error, as_records, connect_offline
from rankhouse.transforms.recipes import table_sql
from rankhouse.transforms.settings import Settings
from rankhouse.transforms.sql_text import (
    TableFile,
    literal,
    read_sql,
    select_files,
    tables_read_by,
    typed_columns,
    with_formulas,
)

_PARQUET = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, PARQUET_VERSION V2"
_ROW_GROUP_CELLS = 3_000_000


class Engine:
    """Tables are views over Parquet files, each created when it is first read."""

    def __init__(
        self,
        job: str,
        files: Mapping[str, Sequence[TableFile]],
        settings: Settings,
        *,
        scratch: Path,
        memory_bytes: int,
        threads: int = 1,
    ) -> None:
        self.settings = settings
        self._job = job
        self._files = dict(files)
        self._ready: set[str] = set()
        self._connection = connect_offline(
            threads=threads, memory_limit=f"{memory_bytes}B", temp_directory=str(scratch / "spill")
        )
        self.execute("SET parquet_metadata_cache = true; SET enable_external_file_cache = false")
        self.execute("SET python_enable_replacements = false; SET enable_progress_bar = false")
        self.execute(read_sql("macros.sql"))
        for name, value in settings.variables().items():
            self.execute(f"SET VARIABLE {name} = {literal(value)}")

    def close(self) -> None:
        self._connection.close()

    def execute(self, sql: str) -> duckdb.DuckDBPyConnection:
        try:
            return self._connection.execute(sql)
        except duckdb.IOException as error:
            raise as_os_error(error) from error

    def records(self, sql: str) -> list[dict[str, Any]]:
        """Fetch a small result."""
        return as_records(self.execute(sql))

    def provide(self, table: Table, records: Sequence[Mapping[str, Any]]) -> None:
        """Fill a table from memory instead of from files."""
        self._connection.register("_records", from_records(table, records))
        self.execute(f"CREATE TABLE {table.name} AS SELECT {with_formulas(table)} FROM _records")
        self._connection.unregister("_records")
        self._ready.add(table.name)

    def need(self, names: Iterable[str]) -> None:
        for name in sorted(names):
            if name in self._ready:
                continue
            table = TABLES[name]
            if table.stage is Stage.VIEW:
                self.need(tables_read_by(table_sql()[name]))
                query = f"SELECT {typed_columns(table)} FROM ({table_sql()[name]})"
            else:
                query = select_files(table, self._files.get(name, ()))
            self.execute(f"CREATE VIEW {name} AS {query}")
            self._ready.add(name)

    def store(self, table: Table, sql: str, path: Path) -> int:
        """Write a query's rows as the declared table, and count them. No rows, no file."""
        order = [f'"{name}"' for name in table.key]
        if table.columns[1:3] and table.columns[2] is CAPTURE:
            owners = "(SELECT job, rank, capture FROM _captures)"
            others = "COLUMNS(lambda name: name NOT IN ('job', 'rank'))"
            source = f"(SELECT {others} FROM (\n{sql}\n)) JOIN {owners} USING (capture)"
            order = ["rank", "capture", *order]
        else:
            others = "COLUMNS(lambda name: name != 'job')"
            source = f"(SELECT {literal(self._job)} AS job, {others} FROM (\n{sql}\n))"
        rows = self._copy(
            table,
            f"SELECT {typed_columns(table, stored_only=True)} FROM {source} "
            f"ORDER BY {', '.join(order)}",
            path,
        )
        self._files[table.name] = [TableFile(path)] if rows else []
        return rows

    def _copy(self, table: Table, query: str, path: Path) -> int:
        group_rows = _ROW_GROUP_CELLS // len(table.columns)
        options = f"{_PARQUET}, ROW_GROUP_SIZE {group_rows}, WRITE_BLOOM_FILTER false"
        ((rows,),) = self.execute(f"COPY ({query}) TO {literal(str(path))} ({options})").fetchall()
        if not rows:
            path.unlink()
        return int(rows)
