"""Open a SQLite file without touching it, and name what is wrong if it cannot be read."""

import errno
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rankhouse.sources.io.errors import SourceError

_MAGIC = b"SQLite format 3\0"
_HEADER_BYTES = 100
_COPY_AGAIN = "It may still be copying; ingest again when the copy is complete"


class MissingColumnError(SourceError):
    """A table lacks a column that it cannot be read without."""


class SqliteFile:
    """A SQLite file, for small queries. `scan.Database` adds the streaming of big tables."""

    def __init__(self, path: Path, scratch: Path | None = None, *, peek: bool = False) -> None:
        """With `peek`, a journal is ignored, since applying it means copying the file."""
        self.path = path
        self._copy: Path | None = None
        self._columns: dict[str, list[str]] = {}
        self.readable = path if peek else self._with_journal_applied(scratch) or path
        _check_header(self.readable, path)
        # Any other mode leaves -shm and -wal files beside a database that is in WAL mode.
        self.uri = f"file:{quote(os.fsencode(self.readable))}?immutable=1"
        self._connection = sqlite3.connect(self.uri, uri=True)
        self._connection.text_factory = partial(bytes.decode, errors="replace")
        try:
            tables = self.rows("SELECT name, rootpage FROM sqlite_master WHERE type = 'table'")
            self._root_pages: dict[str, int] = {str(name).lower(): page for name, page in tables}
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()
        if self._copy:
            shutil.rmtree(self._copy)

    def has(self, table: str) -> bool:
        return table.lower() in self._root_pages

    def root_page(self, table: str) -> int:
        return self._root_pages[table.lower()]

    def has_rows(self, table: str) -> bool:
        return self.has(table) and bool(self.rows(f"SELECT 1 FROM {table} LIMIT 1"))

    def row_count(self, table: str) -> int:
        return int(self.rows(f"SELECT count(*) FROM {table}")[0][0])

    def columns(self, table: str) -> list[str]:
        """Name the columns of a table, or of a query in brackets."""
        if not (table.startswith("(") or self.has(table)):
            return []
        if table not in self._columns:
            try:
                cursor = self._connection.execute(f"SELECT * FROM {table} LIMIT 0")
            except sqlite3.DatabaseError as error:
                raise unreadable(self.path, error) from error
            self._columns[table] = [name for name, *_ in cursor.description]
        return self._columns[table]

    def select(self, table: str, *columns: str, tail: str = "") -> list[tuple[Any, ...]]:
        """Fetch a small table. It has no rows if it, or one of the columns, is absent."""
        present = {name.lower() for name in self.columns(table)}
        if not present.issuperset(map(str.lower, columns)):
            return []
        return self.rows(f"SELECT {', '.join(columns)} FROM {table} {tail}")

    def rows(self, query: str, *parameters: str) -> list[tuple[Any, ...]]:
        try:
            return self._connection.execute(query, parameters).fetchall()
        except sqlite3.DatabaseError as error:
            raise unreadable(self.path, error) from error

    def _with_journal_applied(self, scratch: Path | None) -> Path | None:
        """If the file has a journal, return a copy of it as of its last commit.

        Committed rows may still be in the -wal file, and uncommitted ones in the database.
        """
        real = self.path.resolve()
        journals = [Path(f"{real}{suffix}") for suffix in ("-wal", "-journal")]
        journals = [journal for journal in journals if journal.exists() and journal.stat().st_size]
        if not journals:
            return None
        self._copy = Path(tempfile.mkdtemp(dir=scratch))
        for file in (real, *journals):
            shutil.copyfile(file, self._copy / file.name)
        try:
            with closing(sqlite3.connect(self._copy / real.name)) as copy:
                copy.execute("SELECT count(*) FROM sqlite_master")
                copy.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.DatabaseError as error:
            shutil.rmtree(self._copy)
            raise unreadable(self.path, error) from error
        return self._copy / real.name


def unreadable(path: Path, error: Exception) -> Exception:
    if "no such column" in str(error):
        return MissingColumnError(path, str(error))
    if "disk I/O error" in str(error):
        return OSError(errno.EIO, "SQLite met an I/O error", str(path))
    if "disk is full" in str(error):
        return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return SourceError(path, f"the database is corrupt ({error}). Copy or export it again")


def _check_header(file: Path, shown: Path) -> None:
    with file.open("rb") as opened:
        header = opened.read(_HEADER_BYTES)
        size = os.fstat(opened.fileno()).st_size
    if not header:
        raise SourceError(shown, f"the file is empty. {_COPY_AGAIN}")
    if not header.startswith(_MAGIC) or len(header) < _HEADER_BYTES:
        raise SourceError(shown, f"not a SQLite database: it starts with {header[:16]!r}")
    page_size = int.from_bytes(header[16:18])
    expected = int.from_bytes(header[28:32]) * (65536 if page_size == 1 else page_size)
    page_count_is_current = header[24:28] == header[92:96]
    if page_count_is_current and size < expected:
        cause = f"the database is truncated, at {size:,} of {expected:,} bytes. {_COPY_AGAIN}"
        raise SourceError(shown, cause)
