"""The files of one capture as found on disk, and a stamp that shows when they change."""

import base64
import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from rankhouse.schemas.errors import Problem
from rankhouse.schemas.facts import CaptureFacts
from rankhouse.sources.io.decoding import printable

# Raise this when a reader's output changes: every capture whose source remains is read again.
READER_VERSION = 4


@dataclass(frozen=True)
class Unpacked:
    """An archive, the scratch folder that holds its content, and its number of captures."""

    archive: Path
    folder: Path
    captures: int


@dataclass(frozen=True)
class Stamp:
    fingerprint: tuple[str, ...]  # a digest per file, so that a deletion can be told from a change
    size: int
    changed_at: float


@dataclass(frozen=True)
class Source:
    format: str  # its name in the registry
    folder: Path  # with symlinks resolved
    job_folder: Path  # as reached from the ingested root
    files: Mapping[str, tuple[Path, ...]]  # by role: the format's name for a kind of file
    label: str = ""  # tells apart the captures that share a folder
    # What the names of its files tell. Reading may find more.
    rank: int | None = None
    device_id: int | None = None  # set where the files may hold other devices too
    framework: str | None = None
    vendor: str | None = None
    problems: tuple[Problem, ...] = ()
    unpacked: Unpacked | None = None
    # If a file of this role was loaded for the same folder and rank, that is the same capture,
    # even if the label has changed since.
    identifying_role: str | None = None

    @property
    def path(self) -> str:
        return self.shown(str(self.folder))

    @property
    def place(self) -> str:
        """The archive that it lies in, or else its path."""
        return printable(str(self.unpacked.archive)) if self.unpacked else self.path

    @property
    def id(self) -> str:
        """The id that a capture gets if it is first found here."""
        return capture_id(f"{self.path}\0{self.label}")

    def facts(self) -> CaptureFacts:
        return CaptureFacts(
            self.rank, self.vendor, self.device_id, path=self.path, framework=self.framework
        )

    def shown(self, text: str) -> str:
        """Write the paths in `text` as the user knows them, not as they lie in scratch."""
        if self.unpacked:
            text = text.replace(str(self.unpacked.folder), str(self.unpacked.archive))
        return printable(text)

    def has(self, *roles: str) -> bool:
        return any(role in self.files for role in roles)

    def file(self, role: str) -> Path | None:
        return self.files[role][0] if role in self.files else None

    def without(self, path: Path) -> "Source":
        """Leave out a file, along with the other files of its role."""
        kept = {role: paths for role, paths in self.files.items() if path not in paths}
        return replace(self, files=kept)

    def all_files(self) -> list[Path]:
        return sorted(path for paths in self.files.values() for path in paths)

    def stamp(self) -> Stamp:
        files = stamp_files(self.all_files())
        if self.unpacked:
            return replace(stamp_files([self.unpacked.archive]), size=files.size)
        return files


def stamp_files(paths: list[Path]) -> Stamp:
    lines, size, changed_at = [f"reader {READER_VERSION}"], 0, 0.0
    for path in _with_journals(paths):
        try:
            status = os.stat(path)
        except OSError:
            continue  # the reader reports it; if the file comes back, the fingerprint changes
        if status.st_size == 0 and path.endswith(("-wal", "-journal")):
            continue  # any viewer leaves an empty one behind
        readable = os.access(path, os.R_OK)
        lines.append(f"{os.path.basename(path)} {status.st_size} {status.st_mtime_ns} {readable}")
        size += status.st_size
        # A copy can keep the old mtime, but not the old ctime.
        changed_at = max(changed_at, status.st_mtime, status.st_ctime)
    return Stamp(tuple(sorted(map(fingerprint_line, lines))), size, changed_at)


def fingerprint_line(line: str) -> str:
    return hashlib.sha256(os.fsencode(line)).hexdigest()[:16]


def capture_id(text: str) -> str:
    # DuckDB keeps up to 12 bytes of text inline, which makes joins on the id cheap.
    return base64.b32encode(hashlib.sha256(os.fsencode(text)).digest()).decode().lower()[:12]


def _with_journals(paths: list[Path]) -> Iterator[str]:
    for path in map(str, paths):
        yield path
        if path.endswith(".db"):
            # A commit to the write-ahead log changes nothing in the database file itself.
            yield f"{path}-wal"
            yield f"{path}-journal"
