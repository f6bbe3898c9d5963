"""Delete the files that no reader can still need."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from rankhouse.warehouse.manifest import DATA_FOLDER

# A query, or an open shell, keeps using the files of the catalog that it started with.
DEFAULT_GRACE_SECONDS = 3600.0


@dataclass(frozen=True)
class Freed:
    files: int = 0
    size: int = 0


def sweep(root: Path, keep: Collection[str]) -> Freed:
    """Delete every data file that is not in `keep`, and the folders that this empties."""
    files = size = 0
    for folder, _, names in os.walk(root / DATA_FOLDER, topdown=False):
        relative = os.path.relpath(folder, root)
        for name in names:
            # NFS renames a deleted file that is still open, and refuses to delete that.
            if f"{relative}/{name}" not in keep and not name.startswith(".nfs"):
                path = Path(folder, name)
                size += path.lstat().st_size
                files += 1
                path.unlink()
        if not os.listdir(folder):
            os.rmdir(folder)
    return Freed(files, size)
