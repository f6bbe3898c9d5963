"""The memory CSVs. Their KB and MB are powers of 1024."""

from pathlib import Path

from rankhouse.schemas.recorded import MEMORY_RECORDS, MODULE_MEMORY, OPERATOR_MEMORY
from rankhouse.sources.batches import Batches
from rankhouse.sources.errors import Notes
from rankhouse.sources.text.csvfile import read_csv
from rankhouse.sources.text.frames import batches_of
from rankhouse.sources.text.layout import Field, Kind, Layout, Need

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


def read_memory_record(path: Path, notes: Notes) -> Batches:
    for rows in read_csv([path], _RECORD_LAYOUT, notes):
        yield from batches_of(MEMORY_RECORDS, rows.frame)


def read_operator_memory(path: Path, notes: Notes) -> Batches:
    for rows in read_csv([path], _OPERATOR_LAYOUT, notes):
        yield from batches_of(OPERATOR_MEMORY, rows.frame)


def read_module_memory(path: Path, notes: Notes) -> Batches:
    for rows in read_csv([path], _MODULE_LAYOUT, notes):
        yield from batches_of(MODULE_MEMORY, rows.frame)
