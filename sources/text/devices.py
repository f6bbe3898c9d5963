"""Which device, model and iteration the rows of a CSV belong to."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from rankhouse.sources.errors import Notes
from rankhouse.sources.text.csvfile import Rows, read_csv
from rankhouse.sources.text.layout import Field, Kind, Layout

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
_DEVICE_NUMBER = pl.col("device").str.extract(r"^(?i:NPU:)?([0-9]{1,9})(?:[.,]0+)?$").cast(pl.Int64)
# <kind>_<device>[_<model>]_<iteration>; a time of export has more digits than any of them.
_OLD_NAME = re.compile(r"[a-z_]+_\d{1,4}(?:_(\d{1,10}))?_(\d{1,10})(?:_slice_\d+)?(?:_\d{14,})?")


def peek_device(path: Path) -> int | None:
    """Give the first device that a CSV names."""
    return next(_devices(path), None)


def list_devices(paths: Sequence[Path]) -> list[int]:
    return sorted({device for path in paths for device in _devices(path)})


def _devices(path: Path) -> Iterator[int]:
    for rows in read_csv([path], _ANY_CSV, Notes()):  # the file's own reader notes its faults
        if "device" not in rows.header.places:
            return
        devices = rows.frame.select(_DEVICE_NUMBER).to_series()
        yield from devices.drop_nulls().unique(maintain_order=True)


def rows_of_device(rows: Rows, device: int | None, notes: Notes) -> pl.DataFrame:
    """Keep the rows of one device and of the host, or all if the file names no devices."""
    if device is None or "device" not in rows.header.places:
        return rows.frame
    is_host = pl.col("device").str.to_lowercase().eq_missing("host")
    if rows.frame.select((_DEVICE_NUMBER.is_null() & ~is_host).any()).item():
        notes.loss(rows.path, "rows whose Device_id is neither a number nor `host` were skipped")
    return rows.frame.filter(_DEVICE_NUMBER.eq(device) | is_host)


def ids_in_name(rows: Rows) -> list[pl.Expr]:
    """Give the model and iteration that an old per-device file has only in its name."""
    named = _OLD_NAME.fullmatch(rows.path.stem)
    if not named or "device" in rows.header.places or "_slice_" in named[0][: named.start(2)]:
        return []
    return [
        pl.lit(int(number), pl.Int64).alias(name)
        for name, number in zip(("model_id", "iteration_id"), named.groups(), strict=True)
        if number and name not in rows.header.places
    ]
