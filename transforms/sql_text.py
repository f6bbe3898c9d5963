"""Write SQL for declared tables. Every path and name in a statement passes through here."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from rankhouse.schemas import TABLES
from rankhouse.schemas.model import Table

_COMMENT_OR_STRING = re.compile(r"--[^\n]*|'[^']*'")
_TABLE_REFERENCE = re.compile(r'(?:\bFROM|\bJOIN|,)\s*"?(\w+)', re.IGNORECASE)
_STRICT_REFERENCE = re.compile(r"\b(?:FROM|JOIN)\s+(\w+)")


class TableFile(NamedTuple):
    path: Path
    superseded: tuple[str, ...] = ()  # captures in the file that have been loaded again elsewhere


def read_sql(*path: str) -> str:
    return files("rankhouse.transforms").joinpath(*path).read_text(encoding="utf-8")


def read_sql_folder(folder: str) -> dict[str, str]:
    names = sorted(file.name for file in files("rankhouse.transforms").joinpath(folder).iterdir())
    return {name[:-4]: read_sql(folder, name) for name in names if name.endswith(".sql")}


def tables_read_by(sql: str, *, generous: bool = False) -> set[str]:
    """Name the declared tables after FROM or JOIN; `generous` allows for any style of SQL."""
    pattern = _TABLE_REFERENCE if generous else _STRICT_REFERENCE
    return {name.lower() for name in pattern.findall(_COMMENT_OR_STRING.sub(" ", sql))} & set(
        TABLES
    )


def literal(value: str | float | None) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else repr(value)


def typed_columns(table: Table, *, stored_only: bool = False) -> str:
    columns = table.stored_columns if stored_only else table.columns
    return ", ".join(f'CAST("{c.name}" AS {c.type}) AS "{c.name}"' for c in columns)


def with_formulas(table: Table) -> str:
    """List all of a table's columns, given its stored ones."""
    return ", ".join(
        f'{column.formula} AS "{column.name}"' if column.formula else f'"{column.name}"'
        for column in table.columns
    )


def select_files(table: Table, sources: Sequence[TableFile], *, by_job: bool = False) -> str:
    """Select a table from its Parquet files, of which there may be none.

    With `by_job`, a filter on job skips files by their `job=` folder, without opening them.
    """
    if not sources:
        nulls = ", ".join(f'NULL::{column.type} AS "{column.name}"' for column in table.columns)
        return f"SELECT {nulls} WHERE false"
    groups = defaultdict(list)
    for path, superseded in sources:
        # Any other `name=` folder on the way would be taken for a column.
        is_hive = by_job and str(path).count("=") == 1 and path.parts[-3].startswith("job=")
        groups[is_hive, superseded].append(path)
    return " UNION ALL ".join(
        f"SELECT {with_formulas(table)} FROM read_parquet({_file_list(paths)}, "
        f"hive_partitioning = {is_hive}, hive_types_autocast = false)"
        + (f" WHERE capture NOT IN ({', '.join(map(literal, gone))})" if gone else "")
        for (is_hive, gone), paths in groups.items()
    )


def _file_list(paths: Iterable[Path]) -> str:
    """DuckDB reads every path as a glob; brackets make its special characters plain."""
    escaped = (re.sub(r"[*?\[]", r"[\g<0>]", str(path)) for path in paths)
    return f"[{', '.join(map(literal, escaped))}]"
