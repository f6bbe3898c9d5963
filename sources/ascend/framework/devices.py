"""Give each device of one process a capture of its own.

Every ingest asks this of every rank, so it reads only small files and samples of large ones. The
readers notice a device that it has missed.
"""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

from rankhouse.sources.ascend.roles import Role
from rankhouse.sources.ascend.unified.devices import rival_devices
from rankhouse.sources.io.compression import open_unpacked
from rankhouse.sources.io.csv.layout import Field, Kind, Layout, Need, find_header
from rankhouse.sources.io.decoding import CHUNK_BYTES, line_blocks
from rankhouse.sources.io.errors import SourceError
from rankhouse.sources.io.sqlite.file import SqliteFile
from rankhouse.sources.source import Source

_LAYOUT = Layout("a CSV of devices", {"device": Field(Kind.TEXT, ("Device_id",), Need.COLUMN)})
_DEVICE_TITLE = re.compile(rb"(?i)device.?id")
_HEAD_BYTES, _SAMPLES = 8192, 16


def split_by_device(source: Source) -> list[Source]:
    devices = _devices(source)
    if len(devices) < 2:
        return [source]
    # The first keeps the folder's id, so it replaces what was loaded before the split was known.
    return [replace(source, device_id=devices[0])] + [
        replace(source, device_id=n, label=f"{source.label} device {n}", identifying_role=None)
        for n in devices[1:]
    ]


def _devices(source: Source) -> list[int]:
    for role, list_devices in _LISTS.items():
        if path := source.file(role):
            try:
                devices = list_devices(path)
            except (SourceError, OSError, csv.Error):
                continue  # reading the capture meets the same fault, and reports it
            if devices or role is Role.PROFILER_DB:
                return devices
    return []


def _in_profiler_db(path: Path) -> list[int]:
    with closing(SqliteFile(path, peek=True)) as db:
        return rival_devices(db)


def _in_analysis_db(path: Path) -> list[int]:
    with closing(SqliteFile(path, peek=True)) as db:
        return _numbers(str(device) for (device,) in db.select("StepTraceTime", "deviceId"))


def _in_csv(path: Path) -> list[int]:
    with open_unpacked(path) as file:
        if not _DEVICE_TITLE.search(file.read(_HEAD_BYTES).replace(b"\0", b"")):
            return []
    blocks = (block for _, block in line_blocks(path))
    head = next(blocks)
    header = find_header(path, head, _LAYOUT)
    can_sample = path.suffix != ".gz" and path.stat().st_size > CHUNK_BYTES
    texts = chain([head], _sampled_lines(path) if can_sample else blocks)
    lines = chain.from_iterable(text.split("\n") for text in texts)
    at = header.places["device"].position
    rows = csv.reader(lines, delimiter=header.delimiter)
    return _numbers(row[at] for row in rows if len(row) >= len(header.titles))


def _sampled_lines(path: Path) -> Iterator[str]:
    last_start = path.stat().st_size - _HEAD_BYTES
    with path.open("rb") as file:
        for sample in range(1, _SAMPLES + 1):
            file.seek(last_start * sample // _SAMPLES)
            yield from file.read(_HEAD_BYTES).decode(errors="replace").splitlines()[1:-1]


def _numbers(cells: Iterable[str]) -> list[int]:
    numbers = (re.fullmatch(r"\s*([0-9]{1,9})([.,]0+)?\s*", cell) for cell in set(cells))
    return sorted({int(number[1]) for number in numbers if number})


_LISTS: dict[Role, Callable[[Path], list[int]]] = {
    Role.PROFILER_DB: _in_profiler_db,
    Role.STEP_CSV: _in_csv,
    Role.ANALYSIS_DB: _in_analysis_db,
    Role.KERNEL_CSV: _in_csv,
}
