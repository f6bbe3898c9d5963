"""The memory CSVs. Their KB and MB are powers of 1024, except in MindSpore's memory_record."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from rankhouse.schemas.model import Table
from rankhouse.schemas.recorded import MEMORY_RECORDS, MODULE_MEMORY, OPERATOR_MEMORY
from rankhouse.sources.ascend.text.devices import rows_of_device
from rankhouse.sources.ascend.text.frames import batches_of
from rankhouse.sources.batches import Batches
from rankhouse.sources.io.csv.layout import Field, Kind, Layout, Need
from rankhouse.sources.io.csv.reader import read_csv
from rankhouse.sources.io.errors import Notes
from rankhouse.sources.io.lazy_polars import pl

_MB, _MINDSPORE_MB = 2**20, 1000 * 2**10
_DEVICE = Field(Kind.TEXT, ("Device_id", "Device Type", "Device"))
_COMPONENT = Field(Kind.TEXT, ("Component",), Need.COLUMN)
_TIMESTAMP = Field(Kind.INSTANT, ("Timestamp",), Need.VALUE)
_RESERVED = Field(Kind.SIZE, ("Total Reserved",), Need.COLUMN)

_RECORD_LAYOUT = Layout(
    "a memory_record CSV",
    {
        "device": _DEVICE,
        "component": _COMPONENT,
        "time_ns": _TIMESTAMP,
        "allocated_bytes": Field(Kind.SIZE, ("Total Allocated",)),
        "reserved_bytes": _RESERVED,
        "active_bytes": Field(Kind.SIZE, ("Total Active",)),
    },
)
_OPERATOR_LAYOUT = Layout(
    "an operator_memory CSV",
    {
        "device": _DEVICE,
        "name": Field(Kind.TEXT, ("Name",), Need.COLUMN),
        "size_bytes": Field(Kind.SIZE, ("Size",), Need.VALUE),
        "allocation_ns": Field(Kind.INSTANT, ("Allocation Time",), Need.COLUMN),
        "release_ns": Field(Kind.INSTANT, ("Release Time",)),
        "active_release_ns": Field(Kind.INSTANT, ("Active Release Time",)),
        "allocated_bytes": Field(Kind.SIZE, ("Allocation Total Allocated",)),
        "reserved_bytes": Field(Kind.SIZE, ("Allocation Total Reserved",)),
    },
)
_MODULE_LAYOUT = Layout(
    "an npu_module_mem CSV",
    {"device": _DEVICE, "module": _COMPONENT, "time_ns": _TIMESTAMP, "reserved_bytes": _RESERVED},
)


def read_memory_record(
    path: Path, notes: Notes, *, device: int | None = None, is_mindspore: bool = False
) -> Batches:
    for rows in read_csv([path], _RECORD_LAYOUT, notes):
        frame = rows_of_device(rows, device, notes)
        # A renamed folder does not say whose it is, but the components do.
        is_mindspore = is_mindspore or frame["component"].str.starts_with("MindSpore").any()
        if is_mindspore:
            in_mb = [name for name, place in rows.header.places.items() if place.factor == _MB]
            frame = frame.with_columns(
                (pl.col(in_mb) * (_MINDSPORE_MB / _MB)).round().cast(pl.Int64)
            )
        yield from batches_of(MEMORY_RECORDS, frame)


def _read(
    table: Table, layout: Layout, path: Path, notes: Notes, *, device: int | None = None
) -> Batches:
    for rows in read_csv([path], layout, notes):
        yield from batches_of(table, rows_of_device(rows, device, notes))


read_operator_memory = partial(_read, OPERATOR_MEMORY, _OPERATOR_LAYOUT)
read_module_memory = partial(_read, MODULE_MEMORY, _MODULE_LAYOUT)
