"""A job's manifest: its captures, their runs and its files."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from rankhouse.schemas import TABLES
from rankhouse.schemas.errors import Problem
from rankhouse.sources.capture import Capture
from rankhouse.transforms.engine.settings import Settings
from rankhouse.transforms.engine.sql_text import TableFile
from rankhouse.warehouse.files import DamageError, StoredFile
from rankhouse.warehouse.migrations import format_1
from rankhouse.warehouse.records import NewerFormatError, read_record

VERSION = "*"  # among a file set's fingerprints, the version of all the definitions together


@dataclass(frozen=True)
class FileSet:
    """One Parquet file per table that has rows, for a batch of captures or for a job's summary."""

    files: dict[str, StoredFile] = field(default_factory=dict)
    fingerprints: dict[str, str] = field(default_factory=dict)  # of each derived table, as made
    captures: tuple[str, ...] = ()
    superseded: tuple[str, ...] = ()  # still in the files, but loaded again elsewhere or dropped
    too_little_memory: int | None = None  # the setting at which a rule ran out of memory
    damage: str | None = None  # why the batch is set aside: its files are kept, but not read

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "FileSet":
        stored["files"] = {table: StoredFile(*file) for table, file in stored["files"].items()}
        return cls(**_with_tuples(stored, "captures", "superseded"))

    @property
    def size(self) -> int:
        return sum(file.size or 0 for file in self.files.values())

    def is_current(self, version: str) -> bool:
        return self.fingerprints.get(VERSION) == version

    def unmade(self) -> "FileSet":
        """Return it with every derived table due to be computed again."""
        return replace(self, fingerprints={}, too_little_memory=None)

    def without(self, captures: Collection[str]) -> "FileSet":
        gone = tuple(capture for capture in self.captures if capture in captures)
        kept = tuple(capture for capture in self.captures if capture not in captures)
        return replace(self, captures=kept, superseded=self.superseded + gone)


class LostCapture(NamedTuple):
    place: str  # its folder, or its archive
    marks: list[str]
    role_count: int  # how many kinds of file it was loaded from


@dataclass(frozen=True)
class Remains:
    """What a manifest listed before it was damaged: its files, and the captures in them."""

    files: list[str]
    captures: dict[str, LostCapture]

    def missing_from(self, captures: Mapping[str, Capture]) -> dict[str, LostCapture]:
        """Return the lost captures that have not been loaded again, or only from fewer files."""
        return {
            key: lost
            for key, lost in self.captures.items()
            if not (new := captures.get(key))
            or not new.has_rows
            or len(new.roles) < lost.role_count
        }


@dataclass(frozen=True)
class Job:
    name: str
    folder: str | None  # the real folder that gave it its name; None if the user named it
    captures: dict[str, Capture] = field(default_factory=dict)
    batches: tuple[FileSet, ...] = ()
    summary: FileSet = field(default_factory=FileSet)  # emptied by any change to the captures
    runs: dict[str, int] = field(default_factory=dict)  # by capture, as last published
    last_run: int = 0  # the highest number ever given, so that none is given twice
    remains: Remains | None = None  # kept until all their captures have been loaded again
    # The rest is read only when warehouse.json is recovered from the manifests.
    dropped: tuple[str, ...] = ()  # the captures that the user dropped with this manifest
    settings: Settings | None = None

    def including(self, captures: Iterable[Capture], batch: FileSet | None = None) -> "Job":
        known = self.captures | {capture.id: capture for capture in captures}
        job = replace(self, captures=known, summary=FileSet())
        if self.remains and not self.remains.missing_from(known):
            job = replace(job, remains=None)
        return job.with_batches([*self.batches, batch] if batch else self.batches)

    def without(self, captures: Collection[str]) -> "Job":
        kept = {key: capture for key, capture in self.captures.items() if key not in captures}
        job = replace(self, captures=kept, summary=FileSet())
        return job.with_batches(batch.without(captures) for batch in self.batches)

    def with_batches(self, batches: Iterable[FileSet]) -> "Job":
        """Replace the batches. They finish in any order, but are kept in that of their ranks."""
        filled = [batch for batch in batches if batch.captures]
        filled.sort(key=lambda batch: self.captures[batch.captures[0]].sort_key)
        return replace(self, batches=tuple(filled))

    @property
    def whole_batches(self) -> tuple[FileSet, ...]:
        return tuple(batch for batch in self.batches if not batch.damage)

    @property
    def file_sets(self) -> tuple[FileSet, ...]:
        """The file sets that queries read."""
        return (*self.whole_batches, self.summary)

    @property
    def is_bundled(self) -> bool:
        return any(file.is_bundled for each in self.file_sets for file in each.files.values())

    def unbundled_files(self) -> list[str]:
        files = (file for each in self.file_sets for file in each.files.values())
        return [file.path for file in files if not file.is_bundled]

    def set_aside_captures(self) -> dict[str, Capture]:
        """Return the captures of the damaged batches as the tables show them: as failed."""
        shown = {}
        for batch in self.batches:
            for capture in map(self.captures.__getitem__, batch.captures if batch.damage else ()):
                problem = Problem(capture.facts.path, "error", batch.damage or "")
                shown[capture.id] = capture.ended("failed", capture.facts, [problem])
        return shown


def read_listed_manifest(root: Path, path: str) -> Job:
    """Read a manifest that the state lists. It cannot be of a newer format than that state."""
    try:
        return read_manifest(root, path)
    except NewerFormatError as error:
        raise DamageError(root / path, "has a garbled format version") from error


def read_manifest(root: Path, path: str) -> Job:
    def parse(stored: dict[str, Any], version: int) -> Job:
        if version == 1:
            stored = format_1.upgrade_manifest(root, stored)
        stored["captures"] = {key: Capture.from_json(c) for key, c in stored["captures"].items()}
        stored["batches"] = tuple(map(FileSet.from_json, stored["batches"]))
        stored["summary"] = FileSet.from_json(stored["summary"])
        if remains := stored.get("remains"):
            remains["captures"] = {key: LostCapture(*c) for key, c in remains["captures"].items()}
        for name, kind in (("remains", Remains), ("settings", Settings)):
            stored[name] = stored.get(name) and kind(**stored[name])
        return Job(**_with_tuples(stored, "dropped"))

    return read_record(root / path, parse)


def table_files(root: Path, file_sets: Iterable[FileSet]) -> dict[str, list[TableFile]]:
    """List each table's files. None of them may be bundled."""
    by_table = defaultdict(list)
    for file_set in file_sets:
        for name in file_set.files.keys() & TABLES.keys():
            by_table[name].append(TableFile(root / file_set.files[name].path, file_set.superseded))
    return by_table


def _with_tuples(stored: dict[str, Any], *names: str) -> dict[str, Any]:
    return stored | {name: tuple(stored.get(name, ())) for name in names}
