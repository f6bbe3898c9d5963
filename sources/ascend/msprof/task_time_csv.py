"""msprof's `task_time*.csv`: one row per device task."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from rankhouse.schemas.raw import TASKS, UNTYPED
from rankhouse.sources.ascend.text.devices import DEVICE, ids_in_name, rows_of_device
from rankhouse.sources.ascend.text.frames import batches_of, ids
from rankhouse.sources.batches import Batches
from rankhouse.sources.io.csv.layout import Field, Kind, Layout, Need
from rankhouse.sources.io.csv.reader import read_csv
from rankhouse.sources.io.errors import Notes
from rankhouse.sources.io.lazy_polars import pl

_LAYOUT = Layout(
    "a task_time CSV",
    {
        "device": DEVICE,
        "kernel_name": Field(Kind.TEXT, ("kernel_name",), Need.COLUMN),
        "kernel_type": Field(Kind.TEXT, ("kernel_type",), Need.COLUMN),
        "stream_id": Field(Kind.INTEGER, ("stream_id",)),
        "task_id": Field(Kind.INTEGER, ("task_id",)),
        "model_id": Field(Kind.INTEGER, ("Model ID",)),
        "duration_ns": Field(Kind.DURATION, ("task_time",), Need.COLUMN),
        "start_ns": Field(Kind.INSTANT, ("task_start",), Need.VALUE),
        "stop_ns": Field(Kind.INSTANT, ("task_stop",)),
    },
)
_MAX_ROUNDING_NS = 1000


def read_task_time(paths: Sequence[Path], notes: Notes, *, device: int | None) -> Batches:
    task_type = pl.col("kernel_type").fill_null(UNTYPED)
    correction = pl.col("stop_ns") - pl.col("start_ns") - pl.col("duration_ns")
    for rows in read_csv(paths, _LAYOUT, notes):
        frame = rows_of_device(rows, device, notes).with_columns(ids_in_name(rows))
        is_rounding = correction.abs() <= _MAX_ROUNDING_NS
        if not frame.select(is_rounding.all()).item():
            notes.loss(rows.path, "a task_stop that is not task_start plus task_time was ignored")
        frame = frame.with_columns(
            *ids("stream_id", "task_id", "model_id"),
            host_type=task_type,
            device_type=task_type.replace("UNKNOWN", UNTYPED),  # the device did see a listed task
            end_correction_ns=pl.when(is_rounding).then(correction),
        )
        yield from batches_of(TASKS, frame)
