"""Choose the folders of exported files, and write each file atomically."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import duckdb

from rankhouse.exports.selection import CaptureRow
from rankhouse.files import replacing
from rankhouse.schemas.errors import RankhouseError
from rankhouse.sources.ascend.msprof.layout import DEVICE_FOLDER
from rankhouse.transforms.engine.sql_text import literal


def folders_for(captures: Sequence[CaptureRow], folder: Path) -> list[Path]:
    """Return each capture's folder. If a rank has several captures, each run gets its own."""
    ranks_repeat = len({capture.rank for capture in captures}) < len(captures)
    return [folder / f"run_{capture.run}" if ranks_repeat else folder for capture in captures]


def refuse_source_folder(db: duckdb.DuckDBPyConnection, folders: Iterable[Path]) -> None:
    """Refuse a folder inside a capture, where an export could replace the profiler's files."""
    paths = [Path(path) for (path,) in db.execute("SELECT DISTINCT path FROM captures").fetchall()]
    sources = {path.parent if DEVICE_FOLDER.fullmatch(path.name) else path for path in paths}
    for folder in folders:
        real = Path(os.path.realpath(folder))
        for source in sources.intersection((real, *real.parents)):
            raise RankhouseError(
                f"cannot write into {folder}: {source} holds a capture, and captures are never "
                "written to. Name another folder with -o"
            )


def copy(db: duckdb.DuckDBPyConnection, query: str, path: Path, options: str) -> Path:
    with replacing(path) as unfinished:
        try:
            db.execute(f"COPY ({query}) TO {literal(str(unfinished))} ({options})")
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise RankhouseError(f"cannot write {path}: {error}") from error
    return path
