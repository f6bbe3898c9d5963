"""Which device, model and iteration the rows of a CSV belong to."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from rankhouse.sources.io.compression import unzipped_name
from rankhouse.sources.io.csv.layout import Field, Kind, Layout
from rankhouse.sources.io.csv.reader import Rows, read_csv
from rankhouse.sources.io.errors import Notes
from rankhouse.sources.io.lazy_polars import pl

DEVICE = Field(Kind.TEXT, ("Device_id",))

# The other fields only tell the header from a title, in a file that names no device.
_ANY_CSV = Layout(
    "a profiler CSV",
    {
        "device": Field(Kind.TEXT, ("Device_id", "Device", "Device Type")),
        "name": Field(Kind.TEXT, ("Op Name", "kernel_name", "API Name", "Name", "Component")),
        "subject": Field(Kind.TEXT, ("OP Type", "Computing")),
    },
)
# <kind>_<device>[_<model>]_<iteration>; a time of export has more digits than any of them.
_OLD_NAME = re.compile(r"[a-z_]+_\d{1,4}(?:_(\d{1,10}))?_(\d{1,10})(?:_slice_\d+)?(?:_\d{14,})?")


def peek_device(path: Path) -> int | None:
    """Return the first device that a CSV names."""
    return next(_devices(path), None)


def list_devices(paths: Sequence[Path]) -> list[int]:
    return sorted({device for path in paths for device in _devices(path)})


def _devices(path: Path) -> Iterator[int]:
    for rows in read_csv([path], _ANY_CSV, Notes()):  # the file's own reader notes its faults
        if "device" not in rows.header.places:
            return
        devices = rows.frame.select(_device_number()).to_series()
        yield from devices.drop_nulls().unique(maintain_order=True)


def _device_number() -> pl.Expr:
    return pl.col("device").str.extract(r"^(?i:NPU:)?([0-9]{1,9})(?:[.,]0+)?$").cast(pl.Int64)


def rows_of_device(rows: Rows, device: int | None, notes: Notes) -> pl.DataFrame:
    """Keep the rows of one device and of the host, or all if the file names no devices."""
    if device is None or "device" not in rows.header.places:
        return rows.frame
    is_host = pl.col("device").str.to_lowercase().eq_missing("host")
    if rows.frame.select((_device_number().is_null() & ~is_host).any()).item():
        notes.loss(rows.path, "rows whose Device_id is neither a number nor `host` were skipped")
    return rows.frame.filter(_device_number().eq(device) | is_host)


def rows_of_first_device(blocks: Iterator[Rows], notes: Notes) -> Iterator[Rows]:
    """Leave out any second device of a file that was taken to have one: they must not add up."""
    first = None
    for rows in blocks:
        devices = rows.frame.select(_device_number()).to_series()
        first = devices.drop_nulls().first() if first is None else first
        if first is not None and (is_other := (devices != first).fill_null(False)).any():
            cause = f"only its device {first!r} is read: the files beside it list no other device"
            notes.loss(rows.path, cause)
            yield rows._replace(frame=rows.frame.filter(~is_other))
        else:
            yield rows


def ids_in_name(rows: Rows) -> list[pl.Expr]:
    """Return the model and iteration that an old per-device file has only in its name."""
    named = _OLD_NAME.fullmatch(Path(unzipped_name(rows.path.name)).stem)
    if not named or "device" in rows.header.places or "_slice_" in named[0][: named.start(2)]:
        return []
    return [
        pl.lit(int(number), pl.Int64).alias(name)
        for name, number in zip(("model_id", "iteration_id"), named.groups(), strict=True)
        if number and name not in rows.header.places
    ]
