"""Open a file that may have been gzipped in place."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from rankhouse.sources.io.errors import SourceError

GZ = r"(?:\.gz)?"  # ends the pattern of a text file's name
_MAGIC = b"\x1f\x8b"


def unzipped_name(name: str) -> str:
    return name[:-3] if name.lower().endswith(".gz") else name


@contextmanager
def open_unpacked(path: Path) -> Iterator[BufferedReader | gzip.GzipFile]:
    """Stream a file's content. Its first bytes say whether it is gzipped, whatever its name."""
    with path.open("rb") as file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_MAGIC) else file
        except EOFError:
            cause = "the gzip data is cut off; the file may still be copying"
            raise SourceError(path, cause) from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise SourceError(path, f"the gzip data is damaged ({error}). Copy it again") from None
