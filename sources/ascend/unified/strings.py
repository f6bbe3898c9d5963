"""STRING_IDS, the table in which the unified database keeps every name, shape and stack frame."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import mkdtemp

from rankhouse.sources.io.errors import SourceError
from rankhouse.sources.io.sqlite.file import SqliteFile

_MOST_HELD_STRINGS = 20_000
_MOST_HELD_BYTES = 16 * 2**20


class Strings:
    """A small table is held in memory. A larger one is asked for just the ids of each batch."""

    def __init__(self, db: SqliteFile, scratch: Path) -> None:
        has_columns = {"id", "value"} <= set(map(str.lower, db.columns("STRING_IDS")))
        if not (has_columns and db.has_rows("STRING_IDS")):
            cause = "has no STRING_IDS table, so nothing in it has a name. Export it again"
            raise SourceError(db.path, cause)
        self._db, self._table = db, "STRING_IDS"
        self._all: Mapping[int, str | None] | None = None
        if self._is_small():
            self._all = dict(db.rows("SELECT id, CAST(value AS TEXT) FROM STRING_IDS"))
        elif not self._has_index():
            self._copy_with_index(Path(mkdtemp(dir=scratch), "strings.db"))

    def covering(self, ids: Sequence[int]) -> Mapping[int, str | None]:
        """Return a mapping that has all those of the ids that the table has."""
        if self._all is not None:
            return self._all
        query = f"""
            SELECT id, CAST(value AS TEXT) FROM {self._table}
            WHERE id IN (SELECT value FROM json_each(?))
        """
        return dict(self._db.rows(query, json.dumps(ids)))

    def _is_small(self) -> bool:
        if self._db.readable.stat().st_size <= _MOST_HELD_BYTES:
            return True
        first_rows = f"SELECT value FROM STRING_IDS LIMIT {_MOST_HELD_STRINGS}"
        ((count, size),) = self._db.rows(
            f"SELECT count(*), total(length(value)) FROM ({first_rows})"
        )
        return bool(count < _MOST_HELD_STRINGS and size <= _MOST_HELD_BYTES)

    def _has_index(self) -> bool:
        plan = self._db.rows("EXPLAIN QUERY PLAN SELECT value FROM STRING_IDS WHERE id = 0")
        return any(step.startswith("SEARCH") for *_, step in plan)

    def _copy_with_index(self, path: Path) -> None:
        self._table = "copy.strings"
        self._db.rows("ATTACH ? AS copy", str(path))
        self._db.rows("PRAGMA copy.journal_mode = OFF")
        self._db.rows("CREATE TABLE copy.strings AS SELECT id, value FROM STRING_IDS")
        self._db.rows("CREATE INDEX copy.by_id ON strings (id)")
