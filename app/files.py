"""Write a file so that a failure leaves the earlier one as it was."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rankhouse.schemas.errors import RankhouseError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a file to write, which then takes the place of `path` in one step."""
    unfinished = path.absolute().with_name(f".{uuid.uuid4().hex}.unfinished")
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write the file that a user named. A link is followed, and a device is written directly."""
    try:
        if path.exists() and not path.is_file():
            path.write_text(text, encoding="utf-8")
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(Path(os.path.realpath(path))) as unfinished:
            unfinished.write_text(text, encoding="utf-8")
    except OSError as error:
        raise RankhouseError(f"cannot write {path}: {error.strerror}") from error
