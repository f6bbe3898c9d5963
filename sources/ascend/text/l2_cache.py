"""`l2_cache*.csv`: how each kernel used the L2 cache."""

from collections.abc import Sequence
from pathlib import Path

from rankhouse.schemas.recorded import L2_CACHE
from rankhouse.sources.ascend.text.devices import DEVICE, rows_of_device
from rankhouse.sources.ascend.text.frames import batches_of, ids
from rankhouse.sources.batches import Batches
from rankhouse.sources.io.csv.layout import Field, Kind, Layout, Need
from rankhouse.sources.io.csv.reader import read_csv
from rankhouse.sources.io.errors import Notes

_LAYOUT = Layout(
    "an l2_cache CSV",
    {
        "device": DEVICE,
        "stream_id": Field(Kind.INTEGER, ("Stream Id",)),
        "task_id": Field(Kind.INTEGER, ("Task Id",)),
        "hit_rate": Field(Kind.REAL, ("Hit Rate",), Need.COLUMN),
        "victim_rate": Field(Kind.REAL, ("Victim Rate",)),
        "name": Field(Kind.TEXT, ("Op Name",)),
    },
)


def read_l2_cache(paths: Sequence[Path], notes: Notes, *, device: int | None) -> Batches:
    for rows in read_csv(paths, _LAYOUT, notes):
        frame = rows_of_device(rows, device, notes).with_columns(ids("stream_id", "task_id"))
        yield from batches_of(L2_CACHE, frame)
