"""List the files of a warehouse, and delete those that no reader can still need."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rankhouse.warehouse.files import sync
from rankhouse.warehouse.layout import DATA_FOLDER, is_written_by

# A query, or an open shell, keeps using the files of the catalog that it started with.
DEFAULT_GRACE_SECONDS = 3600.0


@dataclass(frozen=True)
class Freed:
    files: int = 0
    size: int = 0

    def __add__(self, other: "Freed") -> "Freed":
        return Freed(self.files + other.files, self.size + other.size)


def data_files(root: Path) -> Iterator[str]:
    return (f"{folder}/{name}" for folder, names in _walk(root) for name in names)


def _walk(root: Path) -> Iterator[tuple[str, list[str]]]:
    """Yield each folder of `data` with its files. One that cannot be listed is left out."""
    start = len(str(root / DATA_FOLDER)) - len(DATA_FOLDER)
    for folder, _, names in os.walk(root / DATA_FOLDER):
        # NFS renames a deleted file that is still open, and refuses to delete that.
        yield folder[start:], [name for name in names if not name.startswith(".nfs")]


def delete(root: Path, paths: Iterable[str]) -> Freed:
    """Delete those of the files that exist, and the folders that this empties."""
    freed = Freed()
    folders: set[str] = set()
    for path in paths:
        if os.path.lexists(file := os.path.join(root, path)):
            freed += Freed(1, os.lstat(file).st_size)
            os.unlink(file)
        folders.add(os.path.dirname(path))
    _tidy(root, folders)
    return freed


def delete_attempt(root: Path, attempt: str, keep: Collection[str]) -> None:
    """Delete the files and folders that an attempt wrote, but for the files in `keep`."""
    paths, folders = [], []
    for folder, names in _walk(root):
        own = (f"{folder}/{name}" for name in names)
        paths += [path for path in own if is_written_by(attempt, path) and path not in keep]
        folders += [folder] if not names and is_written_by(attempt, folder) else []
    delete(root, paths)
    _tidy(root, folders)


def _tidy(root: Path, folders: Iterable[str]) -> None:
    """Remove the empty ones of these folders and of those above, and make all that durable.

    A file that came back after a power cut would be one that nothing lists.
    """
    with_parents = {each for name in folders for each in (Path(name), *Path(name).parents[:-1])}
    for folder in (root / each for each in sorted(with_parents, reverse=True)):
        if not folder.is_dir():
            continue
        if os.listdir(folder) or folder.is_symlink() or folder == root / DATA_FOLDER:
            sync(folder)
        else:
            folder.rmdir()
