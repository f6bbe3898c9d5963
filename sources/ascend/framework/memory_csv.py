"""The memory CSVs. Their KB and MB are powers of 1024."""

from functools import partial
from pathlib import Path

from rankhouse.schemas.model import Table
from rankhouse.schemas.recorded import MEMORY_RECORDS, MODULE_MEMORY, OPERATOR_MEMORY
from rankhouse.sources.ascend.text.frames import batches_of
from rankhouse.sources.batches import Batches
from rankhouse.sources.io.csv.layout import Field, Kind, Layout, Need
from rankhouse.sources.io.csv.reader import read_csv
from rankhouse.sources.io.errors import Notes

_COMPONENT = Field(Kind.TEXT, ("Component",), Need.COLUMN)
_TIMESTAMP = Field(Kind.INSTANT, ("Timestamp",), Need.VALUE)
_RESERVED = Field(Kind.SIZE, ("Total Reserved",), Need.COLUMN)

_RECORD_LAYOUT = Layout(
    "a memory_record CSV",
    {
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
    {"module": _COMPONENT, "time_ns": _TIMESTAMP, "reserved_bytes": _RESERVED},
)


def _read(table: Table, layout: Layout, path: Path, notes: Notes) -> Batches:
    for rows in read_csv([path], layout, notes):
        yield from batches_of(table, rows.frame)


read_memory_record = partial(_read, MEMORY_RECORDS, _RECORD_LAYOUT)
read_operator_memory = partial(_read, OPERATOR_MEMORY, _OPERATOR_LAYOUT)
read_module_memory = partial(_read, MODULE_MEMORY, _MODULE_LAYOUT)
