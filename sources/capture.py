"""A capture as found on disk: its files, its id, and a stamp that shows when they change."""

import base64
import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from rankhouse.schemas.errors import Problem

# Raise this when a reader's output changes: every capture whose source remains is read again.
READER_VERSION = 1


class Role(Enum):
    """What a file is to its capture."""

    PROFILER_DB = auto()
    ANALYSIS_DB = auto()
    PROFILER_INFO = auto()
    METADATA = auto()
    KERNEL_CSV = auto()
    API_CSV = auto()
    STEP_CSV = auto()
    COMMUNICATION_JSON = auto()
    MATRIX_JSON = auto()
    MEMORY_CSV = auto()
    OPERATOR_MEMORY_CSV = auto()
    MODULE_MEMORY_CSV = auto()
    TRACE = auto()
    DEVICE_INFO = auto()
    SAMPLE = auto()
    START_INFO = auto()
    HOST_START_INFO = auto()
    END_INFO = auto()
    ASCEND_TASK_DB = auto()
    OP_SUMMARY_DB = auto()
    MEMORY_COPY_DB = auto()
    GE_INFO_DB = auto()
    RUNTIME_DB = auto()
    MSPROF_DB = auto()
    TASK_TIME_CSV = auto()
    OP_SUMMARY_CSV = auto()
    CLUSTER_RANK_DB = auto()
    CLUSTER_STEPS_DB = auto()
    QUEUE = auto()
    GET_NEXT = auto()


Files = dict[Role, tuple[Path, ...]]


@dataclass(frozen=True)
class Unpacked:
    """An archive, and the scratch folder that holds its content."""

    archive: Path
    folder: Path
    captures: int


@dataclass(frozen=True)
class Capture:
    folder: Path  # with symlinks resolved
    job_folder: Path  # as reached from the ingested root
    files: Mapping[Role, tuple[Path, ...]]
    part: str = ""  # tells apart the captures that share a folder
    rank: int | None = None  # where a file name gives it
    device_id: int | None = None  # set where the files may hold other devices too
    framework: str | None = None
    problems: tuple[Problem, ...] = ()
    unpacked: Unpacked | None = None
    known_id: str | None = None  # the id that it was loaded under, where that differs

    @property
    def path(self) -> str:
        return self.shown(str(self.folder))

    @property
    def id(self) -> str:
        if self.known_id:
            return self.known_id
        digest = hashlib.sha256(os.fsencode(f"{self.path}\0{self.part}")).digest()
        # DuckDB keeps up to 12 bytes of text inline, which makes joins on the id cheap.
        return base64.b32encode(digest).decode().lower()[:12]

    def shown(self, text: str) -> str:
        """Write the paths in `text` as the user knows them, not as they lie in scratch."""
        if self.unpacked:
            text = text.replace(str(self.unpacked.folder), str(self.unpacked.archive))
        return printable(text)

    def has(self, *roles: Role) -> bool:
        return any(role in self.files for role in roles)

    def file(self, role: Role) -> Path | None:
        return self.files[role][0] if role in self.files else None

    def without(self, path: Path) -> "Capture":
        """Leave out a file, along with the other slices of its export."""
        kept = {role: paths for role, paths in self.files.items() if path not in paths}
        return replace(self, files=kept)

    def all_files(self) -> list[Path]:
        return sorted(path for paths in self.files.values() for path in paths)


@dataclass(frozen=True)
class Stamp:
    fingerprint: tuple[str, ...]  # a mark per file, so that a deletion can be told from a change
    size: int
    changed_at: float


def printable(text: str) -> str:
    """File names need not be UTF-8, but Parquet text must be."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def stamp(capture: Capture) -> Stamp:
    files = stamp_files(capture.all_files())
    if capture.unpacked:
        return replace(stamp_files([capture.unpacked.archive]), size=files.size)
    return files


def stamp_files(paths: list[Path]) -> Stamp:
    lines, size, changed_at = [f"reader {READER_VERSION}"], 0, 0.0
    for path in _with_journals(paths):
        try:
            status = os.stat(path)
        except OSError:
            continue  # the reader reports it; its return changes the fingerprint
        if status.st_size == 0 and path.endswith(("-wal", "-journal")):
            continue  # any viewer leaves an empty one behind
        readable = os.access(path, os.R_OK)
        lines.append(f"{os.path.basename(path)} {status.st_size} {status.st_mtime_ns} {readable}")
        size += status.st_size
        # A copy can keep the old mtime, but not the old ctime.
        changed_at = max(changed_at, status.st_mtime, status.st_ctime)
    marks = sorted(hashlib.sha256(os.fsencode(line)).hexdigest()[:16] for line in lines)
    return Stamp(tuple(marks), size, changed_at)


def _with_journals(paths: list[Path]) -> Iterator[str]:
    for path in map(str, paths):
        yield path
        if path.endswith(".db"):
            # A commit to the write-ahead log changes nothing in the database file itself.
            yield f"{path}-wal"
            yield f"{path}-journal"
