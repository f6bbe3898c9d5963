"""Recognise a capture whose folder has been moved, by marks that do not depend on where it lies."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from rankhouse.sources.io.compression import open_unpacked
from rankhouse.sources.io.errors import SourceError
from rankhouse.sources.source import Source, fingerprint_line

_SAMPLES, _SAMPLE_BYTES = 64, 4096


def marks_of(source: Source) -> tuple[str, ...]:
    """Return a digest of each file's size and content, for the largest file first.

    A file of more than 256 KiB is sampled evenly. Profiles are full of times in nanoseconds, so
    those of two different captures differ in the samples too.
    """
    marks = []
    for path in source.all_files():
        try:
            size, content = _head(path) if path == source.folder else _sample(path)
        except (OSError, SourceError):
            continue  # the reader reports it
        owner = os.fsencode(f"{source.label} {source.rank} {source.device_id} {size}")
        marks.append((-size, hashlib.sha256(owner + content).hexdigest()[:16]))
    return tuple(mark for _, mark in sorted(marks))


def marks_from_fingerprint(path: str, fingerprint: Iterable[str], reader: int = 1) -> list[str]:
    """Make the marks of a capture that format 1 stored: from names, sizes and times alone."""
    files = sorted(set(fingerprint) - {fingerprint_line(f"reader {reader}")})
    return [fingerprint_line(f"{os.path.basename(path)} {file}") for file in files]


def _head(path: Path) -> tuple[int, bytes]:
    """Know a capture that is one file by its start, which gzipping it in place does not change."""
    with open_unpacked(path) as file:
        content = file.read(_SAMPLES * _SAMPLE_BYTES)
    return len(content), content


def _sample(path: Path) -> tuple[int, bytes]:
    with path.open("rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        if size <= _SAMPLES * _SAMPLE_BYTES:
            return size, file.readall()
        starts = (n * (size - _SAMPLE_BYTES) // (_SAMPLES - 1) for n in range(_SAMPLES))
        return size, b"".join(os.pread(file.fileno(), _SAMPLE_BYTES, start) for start in starts)
