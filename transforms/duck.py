"""Open DuckDB so that it downloads nothing, and read its results and I/O errors."""

import errno
import os
from typing import Any

import duckdb

from rankhouse.schemas.errors import DISK_FULL


def connect_offline(database: str = ":memory:", **config: Any) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(database, config={"autoinstall_known_extensions": False, **config})


def as_records(result: duckdb.DuckDBPyConnection) -> list[dict[str, Any]]:
    names = [name for name, *_ in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def as_os_error(error: duckdb.Error) -> OSError:
    """DuckDB gives only the text of an I/O error; callers decide by its number."""
    number = next((code for code in DISK_FULL if os.strerror(code) in str(error)), errno.EIO)
    return OSError(number, str(error))
