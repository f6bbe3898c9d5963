"""The JSON files of a warehouse. Each starts with the format's version and a checksum."""

import json
import os
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from rankhouse.schemas.errors import RankhouseError
from rankhouse.warehouse.files import DamageError

# A change of layout or of a base table needs a new number, and a migration from the old one.
FORMAT_VERSION = 2
_START = b'{"format_version": %d, "checksum": "' % FORMAT_VERSION
T = TypeVar("T")


class NewerFormatError(RankhouseError):
    """A later release wrote the record."""


def write_record(path: Path, record: Mapping[str, Any]) -> int:
    """Write a record durably, and return its size."""
    rest = json.dumps(record, default=_as_json).encode().removeprefix(b"{")
    with path.open("wb") as file:
        size = file.write(_header(rest) + rest)
        file.flush()
        os.fsync(file.fileno())
    return size


def read_record(path: Path, parse: Callable[[dict[str, Any], int], T]) -> T:
    """Read a record of any released format. `parse` is given its content and its version."""
    try:
        content = path.read_bytes()
        stored = json.loads(content)
        version = stored.pop("format_version", 1)  # the manifests of format 1 do not say
        if version > FORMAT_VERSION:
            raise NewerFormatError(
                f"{path} has format version {version}, which is newer than the {FORMAT_VERSION} "
                "that this rankhouse knows. The warehouse is left untouched: upgrade rankhouse"
            )
        if stored.pop("checksum", None) or version > 1:
            header_size = len(_header(b""))
            if content[:header_size] != _header(content[header_size:]):
                raise DamageError(path, "does not match its checksum")
        return parse(stored, version)
    except OSError as error:
        raise DamageError.of(path, error) from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise DamageError(path, f"is cut short or garbled ({error!r:.80})") from error


def is_in_this_format(path: Path) -> bool:
    """Tell from its first bytes, which is quick however large the record is."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_START)) == _START


def _header(rest: bytes) -> bytes:
    return _START + b'%08x", ' % zlib.crc32(rest)


def _as_json(record: Any) -> Any:
    return record.to_json() if hasattr(record, "to_json") else vars(record)
