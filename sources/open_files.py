"""The databases of one capture, each opened once and all closed together."""

from contextlib import ExitStack, closing
from pathlib import Path

from rankhouse.sources.capture import Capture, Role
from rankhouse.sources.errors import Notes
from rankhouse.sources.sqlite.scan import Database
from rankhouse.sources.sqlite.unified import UnifiedDatabase


class OpenFiles(ExitStack):
    def __init__(self, capture: Capture, notes: Notes, scratch: Path) -> None:
        super().__init__()
        self.capture = capture
        self.notes = notes
        self.scratch = scratch
        self._databases: dict[Role, Database] = {}
        self._unified: UnifiedDatabase | None = None

    def unified(self) -> UnifiedDatabase | None:
        path = self.capture.file(Role.PROFILER_DB) or self.capture.file(Role.MSPROF_DB)
        if path and not self._unified:
            db = UnifiedDatabase(path, self.notes, self.scratch, self.capture.device_id)
            self._unified = self.enter_context(closing(db))
        return self._unified

    def database(self, role: Role) -> Database | None:
        if role not in self._databases and (path := self.capture.file(role)):
            db = Database(path, self.notes, self.scratch)
            self._databases[role] = self.enter_context(closing(db))
        return self._databases.get(role)

    def table(self, *choices: tuple[Role, str]) -> tuple[Database, str] | None:
        """Find the first of these tables that has rows."""
        for role, table in choices:
            if (db := self.database(role)) and db.has_rows(table):
                return db, table
        return None
