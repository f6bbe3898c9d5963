"""A job's manifest: its captures and its Parquet files. Paths are relative to the warehouse."""

import hashlib
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rankhouse.schemas import TABLES
from rankhouse.schemas.model import Stage
from rankhouse.sources.capture import Capture
from rankhouse.transforms.engine.sql_text import TableFile

DATA_FOLDER = "data"
VERSION = "*"  # among a file set's fingerprints, the version of all the definitions together
_LONGEST_FOLDER_NAME = 140  # what the strictest filesystems allow


@dataclass(frozen=True)
class FileSet:
    """One Parquet file per table that has rows, for a batch of captures or for a job's summary."""

    files: dict[str, str] = field(default_factory=dict)
    fingerprints: dict[str, str] = field(default_factory=dict)  # of each derived table, as made
    captures: tuple[str, ...] = ()
    superseded: tuple[str, ...] = ()  # still in the files, but loaded again elsewhere

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "FileSet":
        captures, superseded = tuple(stored["captures"]), tuple(stored["superseded"])
        return cls(stored["files"], stored["recipes"], captures, superseded)

    def to_json(self) -> dict[str, Any]:
        stored = dict(vars(self))
        return {"recipes": stored.pop("fingerprints")} | stored

    def is_current(self, version: str) -> bool:
        return self.fingerprints.get(VERSION) == version

    def without(self, captures: Collection[str]) -> "FileSet":
        gone = tuple(capture for capture in self.captures if capture in captures)
        kept = tuple(capture for capture in self.captures if capture not in captures)
        return replace(self, captures=kept, superseded=self.superseded + gone)


@dataclass(frozen=True)
class Job:
    name: str
    folder: str | None  # the real folder that gave it its name; None if the user named it
    captures: dict[str, Capture] = field(default_factory=dict)
    batches: tuple[FileSet, ...] = ()
    summary: FileSet = field(default_factory=FileSet)  # emptied by any change to the captures

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Job":
        return cls(
            stored["name"],
            stored["folder"],
            {key: Capture.from_json(each) for key, each in stored["captures"].items()},
            tuple(map(FileSet.from_json, stored["parts"])),
            FileSet.from_json(stored["summary"]),
        )

    def to_json(self) -> dict[str, Any]:
        stored = dict(vars(self))
        return {"parts": stored.pop("batches")} | stored

    def including(self, captures: Iterable[Capture], batch: FileSet | None = None) -> "Job":
        """Add captures. Batches finish in any order, but are kept in that of their ranks."""
        known = self.captures | {capture.id: capture for capture in captures}
        batches = [*self.batches, batch] if batch else list(self.batches)
        batches.sort(key=lambda each: known[each.captures[0]].sort_key)
        return Job(self.name, self.folder, known, tuple(batches))

    def without(self, captures: Collection[str]) -> "Job":
        kept = {key: capture for key, capture in self.captures.items() if key not in captures}
        batches = (batch.without(captures) for batch in self.batches)
        return Job(self.name, self.folder, kept, tuple(each for each in batches if each.captures))

    @property
    def file_sets(self) -> tuple[FileSet, ...]:
        return (*self.batches, self.summary)


def table_files(
    root: Path, file_sets: Iterable[FileSet], version: str | None = None
) -> dict[str, list[TableFile]]:
    """List each table's files. Given a version, mark the derived ones made with another."""
    by_table = defaultdict(list)
    for file_set in file_sets:
        is_outdated = version is not None and not file_set.is_current(version)
        for name in file_set.files.keys() & TABLES.keys():
            may_differ = is_outdated and TABLES[name].stage is not Stage.BASE
            by_table[name].append(
                TableFile(root / file_set.files[name], file_set.superseded, may_differ)
            )
    return by_table


def new_path(job: str, prefix: str) -> str:
    """Return a path that was never used.

    The hash keeps jobs apart where file names ignore case. The `job=` folder lets DuckDB skip
    other jobs' files. It is plain `job` for a name that DuckDB would misread, or that is too long.
    """
    digest = hashlib.sha256(job.encode()).hexdigest()[:8]
    folder = f"job={quote(job, safe='')}"
    if len(folder) > _LONGEST_FOLDER_NAME or job.upper() in ("NULL", "__HIVE_DEFAULT_PARTITION__"):
        folder = "job"
    return f"{DATA_FOLDER}/{digest}/{folder}/{prefix}-{uuid.uuid4().hex[:12]}"
