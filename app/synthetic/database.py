"""Writing a throwaway SQLite file quickly."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

Row = Sequence[object]


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._inserts: dict[str, str] = {}

    def create(self, table: str, columns: str, rows: Iterable[Row] = ()) -> None:
        self._connection.execute(f"CREATE TABLE {table} ({columns})")
        placeholders = ",".join("?" for _ in columns.split(","))
        self._inserts[table] = f"INSERT INTO {table} VALUES ({placeholders})"
        self.append(table, rows)

    def append(self, table: str, rows: Iterable[Row]) -> None:
        self._connection.executemany(self._inserts[table], rows)


@contextmanager
def new_database(path: Path) -> Iterator[Database]:
    """Replace the file with an empty database, and commit it on leaving."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")
        yield Database(connection)
        connection.commit()
