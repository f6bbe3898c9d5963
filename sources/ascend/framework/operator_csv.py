"""`operator_details.csv`: one row per call of a framework op, with no start time."""

from pathlib import Path

from rankhouse.schemas.recorded import OPERATOR_DETAILS
from rankhouse.sources.ascend.text.frames import batches_of
from rankhouse.sources.batches import Batches
from rankhouse.sources.io.csv.layout import Field, Kind, Layout, Need
from rankhouse.sources.io.csv.reader import read_csv
from rankhouse.sources.io.errors import Notes

# A self time is a difference, which rounding can take below zero.
_LAYOUT = Layout(
    "an operator_details CSV",
    {
        "name": Field(Kind.TEXT, ("Name",), Need.COLUMN),
        "input_shapes": Field(Kind.TEXT, ("Input Shapes",)),
        "call_stack": Field(Kind.TEXT, ("Call Stack",)),
        "host_self_ns": Field(Kind.TIME_DIFFERENCE, ("Host Self Duration",)),
        "host_total_ns": Field(Kind.DURATION, ("Host Total Duration",)),
        "device_self_ns": Field(Kind.TIME_DIFFERENCE, ("Device Self Duration",)),
        "device_total_ns": Field(Kind.DURATION, ("Device Total Duration",)),
        "core_self_ns": Field(Kind.TIME_DIFFERENCE, ("Device Self Duration With AICore",)),
        "core_total_ns": Field(Kind.DURATION, ("Device Total Duration With AICore",)),
    },
    has_line_breaks=True,
)


def read_operator_details(path: Path, notes: Notes) -> Batches:
    for rows in read_csv([path], _LAYOUT, notes):
        yield from batches_of(OPERATOR_DETAILS, rows.frame)
