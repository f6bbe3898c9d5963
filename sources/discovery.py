"""Walk a folder or an archive, and ask every format for the captures in it."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from rankhouse.schemas.errors import Problem
from rankhouse.sources.io import limits
from rankhouse.sources.io.archives import archive_stem, unpack
from rankhouse.sources.io.decoding import printable
from rankhouse.sources.io.folders import Listing
from rankhouse.sources.registry import FORMATS
from rankhouse.sources.source import Source, Unpacked


@dataclass
class Found:
    root: Path
    sources: list[Source] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)  # of what is in no capture

    def report(self, path: Path, severity: Literal["error", "warning"], cause: str) -> None:
        self.problems.append(
            Problem(printable(str(path)), severity, printable(f"{path.name}: {cause}"))
        )


def find_in_folder(root: Path, skip: Iterable[Path] = ()) -> Found:
    """Find every capture at or below `root`, each once, however many symlinks lead to it.

    A path inside a capture stands for that capture, so that it is never loaded twice.
    """
    asked = root.resolve()
    top = asked if asked.is_dir() else asked.parent
    for input_format in FORMATS.values():
        top = input_format.enclosing_folder(top)
    found = Found(top)
    sources = _Walk(found, {_inode(folder) for folder in skip if folder.is_dir()}).below(top, top)
    named = [
        source
        for source in sources
        if source.folder == asked != top or source.all_files() == [asked]
    ]
    found.sources = named or sources
    return found


def find_in_archive(archive: Path, scratch: Path) -> Found:
    """Unpack below `scratch`, and find the captures as if the archive were a folder."""
    folder = scratch.resolve() / archive_stem(archive)
    links = unpack(archive, folder)
    inside = find_in_folder(folder)

    def in_archive(path: Path) -> Path:
        return archive / path.relative_to(folder) if path.is_relative_to(folder) else archive

    unpacked = Unpacked(archive, folder, len(inside.sources))
    found = Found(
        archive,
        [
            replace(s, job_folder=in_archive(s.job_folder), unpacked=unpacked)
            for s in inside.sources
        ],
        [replace(each, path=str(in_archive(Path(each.path)))) for each in inside.problems],
    )
    if links:
        found.report(
            archive, "warning", f"{len(links)} links were not unpacked, such as {links[0]}"
        )
    return found


def _inode(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


@dataclass
class _Walk:
    found: Found
    seen: set[tuple[int, int]]

    def below(self, start: Path, start_reached_as: Path) -> list[Source]:
        sources: list[Source] = []
        # Symlinks wait until last, so that a folder is named by its real place where it has one.
        folders, links = deque([(start, start_reached_as)]), deque[tuple[Path, Path]]()
        while folders or links:
            path, reached_as = (folders or links).popleft()
            try:
                if not (listing := self._enter(path, reached_as)):
                    continue
                children = self._ask_formats(listing, reached_as, sources)
            except OSError as error:
                cause = f"cannot be searched ({error.strerror}); any captures in it are not loaded"
                self.found.report(Path(error.filename or path), "error", cause)
                continue
            for child in children:
                if child in listing.links:
                    links.append(((path / child).resolve(), reached_as / child))
                else:
                    folders.append((path / child, reached_as / child))
        return sources

    def _enter(self, path: Path, reached_as: Path) -> Listing | None:
        if (inode := _inode(path)) in self.seen:
            return None
        self.seen.add(inode)
        if len(reached_as.parts) - len(self.found.root.parts) > limits.FOLDER_DEPTH:
            cause = f"is not searched: the limit is {limits.FOLDER_DEPTH} folders deep"
            self.found.report(path, "error", cause)
            return None
        listing = Listing.of(path)
        for name in listing.broken_links:
            self.found.report(path / name, "warning", "this symlink leads nowhere, or in a circle")
        return listing

    def _ask_formats(self, folder: Listing, reached_as: Path, sources: list[Source]) -> list[str]:
        """Add the folder's captures to `sources`, and return the subfolders still to search."""

        def search(name: str) -> list[Source]:
            return self.below((folder.path / name).resolve(), reached_as / name)

        claimed: set[str] = set()
        own: list[Source] = []
        for input_format in FORMATS.values():
            match = input_format.find(folder, reached_as, search)
            if match.sources:  # a file goes to the first format that knows it
                taken = {path for source in own for path in source.all_files()}
                own += [source for source in match.sources if taken.isdisjoint(source.all_files())]
            claimed.update(match.own_folders)
            self.found.problems += [
                replace(each, path=printable(each.path), message=printable(each.message))
                for each in match.problems
            ]
        sources += own
        return [name for name in folder.folders if name not in claimed]
