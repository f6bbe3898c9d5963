"""Write SQL for declared tables. Every path and name in a statement passes through here."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from rankhouse.schemas.model import Column, Table

_PARQUET = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, PARQUET_VERSION V2"
_ROW_GROUP_CELLS = 3_000_000


class TableFile(NamedTuple):
    path: Path
    superseded: tuple[str, ...] = ()  # captures in the file that have been loaded again elsewhere
    is_outdated: bool = False  # written with other declarations, so it may lack columns


def literal(value: str | float | None) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else repr(value)


def cast(columns: Iterable[Column]) -> str:
    return ", ".join(f'CAST("{c.name}" AS {c.type}) AS "{c.name}"' for c in columns)


def with_formulas(table: Table) -> str:
    """Return the select list that gives all of a table's columns from its stored ones."""
    return ", ".join(
        f'{column.formula} AS "{column.name}"' if column.formula else f'"{column.name}"'
        for column in table.columns
    )


def copy_to_parquet(table: Table, query: str, path: Path, group_rows: int | None = None) -> str:
    size = f"ROW_GROUP_SIZE {group_rows or _ROW_GROUP_CELLS // len(table.columns)}"
    return f"COPY ({query}) TO {literal(str(path))} ({_PARQUET}, {size}, WRITE_BLOOM_FILTER false)"


def select_files(
    table: Table, files: Sequence[TableFile], *, by_job: bool = False, false: str = "false"
) -> str:
    """Select a table from its Parquet files, of which there may be none.

    With `by_job`, a filter on job skips files by their `job=` folder, without opening them. `false`
    may name a macro's parameter: DuckDB then opens no file when that macro is created.
    """
    groups = defaultdict(list)
    for path, superseded, is_outdated in files:
        # Any other `name=` folder on the way would be taken for a column.
        is_hive = by_job and str(path).count("=") == 1 and path.parts[-3].startswith("job=")
        groups[is_hive, superseded, is_outdated].append(path)
    selects = []
    for (is_hive, superseded, is_outdated), paths in groups.items():
        source = (
            f"read_parquet({file_list(paths)}, hive_partitioning = {is_hive}, "
            f"hive_types_autocast = {false}, union_by_name = {is_outdated})"
        )
        if is_outdated:
            source = _with_every_column(table, source)
        hidden = superseded and f" WHERE capture NOT IN ({', '.join(map(literal, superseded))})"
        selects.append(f"SELECT {with_formulas(table)} FROM {source}{hidden or ''}")
    return " UNION ALL ".join(selects) or _no_rows(table)


def _no_rows(table: Table) -> str:
    nulls = ", ".join(f'NULL::{column.type} AS "{column.name}"' for column in table.columns)
    return f"SELECT {nulls} WHERE false"


def _with_every_column(table: Table, source: str) -> str:
    filled = ", ".join(
        f'coalesce("{column.name}", {column.default}) AS "{column.name}"'
        if column.default
        else f'"{column.name}"'
        for column in table.stored_columns
    )
    return f"(SELECT {filled} FROM (FROM {source} UNION ALL BY NAME {_no_rows(table)}))"


def file_list(paths: Iterable[Path]) -> str:
    """Write paths as a SQL list. DuckDB reads each as a glob, so `*`, `?` and `[` are escaped."""
    escaped = (re.sub(r"[*?\[]", r"[\g<0>]", str(path)) for path in paths)
    return f"[{', '.join(map(literal, escaped))}]"
