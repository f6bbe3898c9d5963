"""List a folder once, and match names against it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_ESCAPED_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")


@dataclass(frozen=True)
class Listing:
    path: Path
    files: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    links: frozenset[str] = frozenset()  # the folders that are symlinks
    broken_links: tuple[str, ...] = ()

    @classmethod
    def of(cls, path: Path) -> "Listing":
        files, folders, links, broken = [], [], set(), []
        with os.scandir(path) as entries:
            for entry in entries:
                # macOS leaves a `._name` twin beside each file that it archives.
                if entry.name.startswith("._") or entry.name == "__MACOSX":
                    continue
                if entry.is_symlink() and not os.path.exists(entry.path):
                    broken.append(entry.name)
                elif entry.is_dir():
                    folders.append(entry.name)
                    if entry.is_symlink():
                        links.add(entry.name)
                elif entry.is_file():
                    files.append(entry.name)
        return cls(
            path, tuple(sorted(files)), tuple(sorted(folders)), frozenset(links), tuple(broken)
        )

    def child(self, name: str) -> "Listing":
        """List a subfolder, which is empty if it is not there."""
        return Listing.of(self.path / name) if name in self.folders else Listing(self.path / name)

    def matches(self, pattern: re.Pattern[str]) -> Iterator[tuple[Path, re.Match[str]]]:
        for name in self.files:
            if match := pattern.fullmatch(name):
                yield self.path / name, match

    def holds(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, self.files))


def from_printable(shown: str) -> Path:
    """Return the path that `printable` wrote in this way."""
    if os.path.lexists(shown):
        return Path(shown)
    return Path(os.fsdecode(_ESCAPED_BYTE.sub(_unescaped, os.fsencode(shown))))


def is_gone(shown: str) -> bool:
    """Whether nothing is at a path that `printable` wrote. A path that is forbidden is not gone."""
    try:
        from_printable(shown).lstat()
    except OSError as error:  # a path inside an archive that is still there gives another error
        return isinstance(error, FileNotFoundError)
    return False


def is_emptied(shown: str) -> bool:
    """Whether only empty folders are left there, as when a tool has moved the files one by one."""
    errors: list[OSError] = []
    has_files = any(files for _, _, files in os.walk(from_printable(shown), onerror=errors.append))
    return not has_files and not errors


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 16)])
