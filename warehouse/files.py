"""A stored file with its checksum: making one durable, and telling whether it is still whole."""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rankhouse.schemas.errors import RankhouseError

_CHUNK_BYTES = 2**20


class DamageError(RankhouseError):
    """A file of the warehouse is not as it was written."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path} {self.cause}"

    @classmethod
    def of(cls, path: Path, error: OSError) -> "DamageError":
        is_missing = isinstance(error, FileNotFoundError)
        return cls(path, "is missing" if is_missing else f"cannot be read ({error.strerror})")


class StoredFile(NamedTuple):
    """A Parquet file. It lies at `path`, or with an offset, inside the bundle at `path`."""

    path: str
    size: int | None = None  # format 1 recorded no size and no checksum
    checksum: int | None = None  # CRC-32
    offset: int | None = None

    @property
    def is_bundled(self) -> bool:
        return self.offset is not None


def sync(path: Path) -> None:
    """Make a file, or a folder's entries, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_folders(root: Path, folder: str) -> None:
    """Sync a folder of the warehouse and those above it, any of which may be new."""
    for each in (Path(folder), *Path(folder).parents):
        sync(root / each)


def seal(root: Path, path: Path, *, durably: bool = True) -> StoredFile:
    """Make a file that has just been written durable, and record its size and checksum."""
    if durably:
        sync(path)
    return measure(root, StoredFile(str(path.relative_to(root))))


def measure(root: Path, file: StoredFile) -> StoredFile:
    """Return the record with the size and the checksum that the file has now."""
    size = checksum = 0
    for chunk in chunks_of(root, file):
        size, checksum = size + len(chunk), zlib.crc32(chunk, checksum)
    return file._replace(size=size, checksum=checksum)


def chunks_of(root: Path, file: StoredFile) -> Iterator[bytes]:
    with (root / file.path).open("rb", buffering=0) as stream:
        if file.offset is None:
            yield from iter(lambda: stream.read(_CHUNK_BYTES), b"")
        else:
            yield os.pread(stream.fileno(), file.size or 0, file.offset)


def checked(root: Path, file: StoredFile) -> StoredFile:
    """Return the record of a whole file, now with a checksum if it had none. Raise otherwise."""
    path = root / file.path
    try:
        found = measure(root, file)
    except OSError as error:
        raise DamageError.of(path, error) from error
    if file.checksum is None:
        _decode_all(path)
    elif found.size != file.size:
        sizes = f"has {found.size:,} bytes instead of {file.size:,}"
        raise DamageError(path, "is cut short" if file.is_bundled else sizes)
    elif found.checksum != file.checksum:
        raise DamageError(path, "does not match its checksum")
    return found


def _decode_all(path: Path) -> None:
    import pyarrow as pa  # slow to import
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as stream:
            for _ in pq.ParquetFile(stream).iter_batches(use_threads=False):
                pass
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise DamageError(path, "is not a whole Parquet file") from error
