"""Tell from a little of its content whether a JSON file is a Chrome trace, and whose."""

import re
from collections.abc import Iterator, Mapping
from io import BufferedIOBase
from pathlib import Path

from rankhouse.sources.io.compression import GZ, open_unpacked, unzipped_name
from rankhouse.sources.io.folders import Listing

_JSON_NAME = re.compile(rf".*\.json{GZ}", re.IGNORECASE | re.DOTALL)
# An object with events, or the bare list of them. A byte order mark may come first, and after
# `schemaVersion` any amount of the user's own metadata.
_TRACE_START = re.compile(
    rb'(?s)\W{0,3}\s*(\{.*"(traceEvents|deviceProperties|distributedInfo)"\s*:'
    rb'|\{\s*"schemaVersion"\s*:\s*1\s*,|\[\s*\{.*"ph"\s*:\s*"\w")'
)
_RANK_IN_NAME = re.compile(r"(?i)(?<![a-z])rank(?:[-_]?id)?[-_. =]?(\d{1,7})(?!\d)")
_CHUNK_BYTES, _OVERLAP_BYTES = 2**16, 256
_SEARCHED_BYTES = 64 * 2**20


def json_files(folder: Listing) -> Iterator[Path]:
    """Yield the files that may be traces. Of a file and its gzipped twin, the plain one."""
    names = set(folder.files)
    for path, _ in folder.matches(_JSON_NAME):
        if (plain := unzipped_name(path.name)) == path.name or plain not in names:
            yield path


def first_mark(
    path: Path, marks: Mapping[str, re.Pattern[bytes]], searched_bytes: int = _SEARCHED_BYTES
) -> str | None:
    """Name the mark that a trace shows first. Return None if it has none, or is no trace."""
    with open_unpacked(path) as file:
        # Without its zero bytes, UTF-16 and UTF-32 text reads as ASCII.
        text = _head(file).replace(b"\0", b"")
        if not _TRACE_START.match(text):
            return None
        while True:
            found = [(at.start(), name) for name in marks if (at := marks[name].search(text))]
            if found:
                return min(found)[1]
            if file.tell() >= searched_bytes or not (chunk := file.read(_CHUNK_BYTES)):
                return None
            text = text[-_OVERLAP_BYTES:] + chunk.replace(b"\0", b"")


def _head(file: BufferedIOBase) -> bytes:
    """Read the first chunk, or as much of it as a cut-off gzip file has."""
    head = b""
    try:
        while len(head) < _CHUNK_BYTES and (more := file.read1(_CHUNK_BYTES - len(head))):
            head += more
    except EOFError:
        if not _TRACE_START.match(head):
            raise
    return head


def rank_and_job_folder(trace: Path, reached_as: Path) -> tuple[int | None, Path]:
    """Read a trace's rank from its name. If its folder is named after it, the job's is above."""
    rank, folder_rank = rank_in_name(trace.name), rank_in_name(reached_as.name)
    if folder_rank is not None and rank in (None, folder_rank):
        return folder_rank, reached_as.parent
    return rank, reached_as


def rank_in_name(name: str) -> int | None:
    """Read the rank in a name such as `rank-3.json.gz` or `step5_rank_03`."""
    found = _RANK_IN_NAME.search(name)
    return int(found[1]) if found else None
