"""Where exported files go, and how each gets there whole."""

import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from rankhouse.exports.selection import Capture
from rankhouse.schemas.errors import RankhouseError
from rankhouse.sources.msprof_layout import DEVICE_FOLDER
from rankhouse.transforms.sql_text import literal


def folders_for(captures: Sequence[Capture], folder: Path) -> list[Path]:
    """File names hold the rank, so a rank with several captures needs a folder for each run."""
    ranks_repeat = len({capture.rank for capture in captures}) < len(captures)
    return [folder / f"run_{capture.run}" if ranks_repeat else folder for capture in captures]


def refuse_source_folder(db: duckdb.DuckDBPyConnection, folders: Iterable[Path]) -> None:
    """There, an export could replace the profiler's files, or be ingested in their place."""
    paths = [Path(path) for (path,) in db.execute("SELECT DISTINCT path FROM captures").fetchall()]
    sources = {path.parent if DEVICE_FOLDER.fullmatch(path.name) else path for path in paths}
    for folder in folders:
        real = Path(os.path.realpath(folder))
        for source in sources.intersection((real, *real.parents)):
            raise RankhouseError(
                f"cannot export into {folder}: {source} holds a capture, and captures are never "
                "written to. Name another folder with -o"
            )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a file to write, which then takes the place of `path` in one step."""
    unfinished = path.absolute().with_name(f".{uuid.uuid4().hex}.unfinished")
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def copy(db: duckdb.DuckDBPyConnection, query: str, path: Path, options: str) -> Path:
    with replacing(path) as unfinished:
        try:
            db.execute(f"COPY ({query}) TO {literal(str(unfinished))} ({options})")
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise RankhouseError(f"cannot write {path}: {error}") from error
    return path
