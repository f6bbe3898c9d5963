"""Open DuckDB so that it downloads nothing, and read its results and I/O errors."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from rankhouse.schemas.errors import DISK_FULL

# DuckDB keeps freed memory for reuse. Giving it back at once makes a worker smaller, but slower.
RELEASE_MEMORY_EARLY = (
    "SET allocator_flush_threshold = '1MB'; SET allocator_bulk_deallocation_flush_threshold = '1MB'"
)
_QUIET = "SET python_enable_replacements = false; SET enable_progress_bar = false"


def connect_offline(database: str = ":memory:", **config: Any) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(database, config={"autoinstall_known_extensions": False, **config})


def connect_bounded(spill: Path, memory_bytes: int, threads: int = 1) -> duckdb.DuckDBPyConnection:
    """Open a private database that writes to `spill` instead of growing past its memory."""
    limits = {"threads": threads, "memory_limit": f"{memory_bytes}B", "temp_directory": str(spill)}
    return connect_offline(":memory:", **limits).execute(_QUIET)


def quiet_cursor(database: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    """Open a connection to the same database, for another thread."""
    return database.cursor().execute(_QUIET)


def as_records(result: duckdb.DuckDBPyConnection) -> list[dict[str, Any]]:
    names = [name for name, *_ in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


@contextmanager
def true_errors() -> Iterator[None]:
    """Recognise a full disk or a lack of memory, also where Arrow passes on only the message."""
    try:
        yield
    except duckdb.IOException as error:
        raise as_os_error(error) from error
    except OSError as error:
        if error.errno is None and str(error).startswith("Out of Memory"):
            raise duckdb.OutOfMemoryException(str(error)) from error
        if error.errno is None and str(error).startswith("IO Error"):
            raise as_os_error(error) from error
        raise


def as_os_error(error: Exception) -> OSError:
    """Recover the errno of an I/O error from its text, so that callers can tell a full disk."""
    number = next((code for code in DISK_FULL if os.strerror(code) in str(error)), errno.EIO)
    return OSError(number, str(error))
