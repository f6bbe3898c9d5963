"""The vendor's own summaries: `api_statistic*.csv` and `step_trace_time.csv`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from rankhouse.schemas.raw import VENDOR_API_STATISTICS, VENDOR_STEPS
from rankhouse.sources.ascend import names
from rankhouse.sources.ascend.text.devices import DEVICE, rows_of_device
from rankhouse.sources.ascend.text.frames import batches_of
from rankhouse.sources.batches import Batches
from rankhouse.sources.io.csv.layout import Field, Kind, Layout, Need
from rankhouse.sources.io.csv.reader import read_csv
from rankhouse.sources.io.errors import Notes, SourceError
from rankhouse.sources.io.lazy_polars import pl

_API_LAYOUT = Layout(
    "an api_statistic CSV",
    {
        "device": DEVICE,
        "level": Field(Kind.TEXT, ("Level",), Need.COLUMN),
        "name": Field(Kind.TEXT, ("API Name",), Need.COLUMN),
        "total_ns": Field(Kind.DURATION, ("Time",), Need.COLUMN),
        "calls": Field(Kind.INTEGER, ("Count",), Need.VALUE),
        "min_ns": Field(Kind.DURATION, ("Min",)),
        "max_ns": Field(Kind.DURATION, ("Max",)),
        "variance_us2": Field(Kind.REAL, ("Variance",)),
    },
    lookalikes={
        "Total Time(ns)": "was written by msprof-analyze, not by the profiler: it sums device "
        "time, not host time. Ingest the profiler database that it was made from"
    },
)


def _step_part(title: str, need: Need = Need.NOTHING) -> Field:
    return Field(Kind.TIME_DIFFERENCE, (title,), need, implied_unit="us")


_STEP_LAYOUT = Layout(
    "a step_trace_time CSV",
    {
        "device": DEVICE,
        "step": Field(Kind.INTEGER, ("Step",), Need.COLUMN),
        "computing_ns": _step_part("Computing", Need.VALUE),
        "communication_ns": _step_part("Communication", Need.COLUMN),
        "overlapped_ns": _step_part("Overlapped"),
        "exposed_communication_ns": _step_part("Communication(Not Overlapped)"),
        "free_ns": _step_part("Free", Need.COLUMN),
        "bubble_ns": _step_part("Bubble"),
        "preparing_ns": _step_part("Preparing"),
    },
)


def read_api_statistic(paths: Sequence[Path], notes: Notes, *, device: int | None) -> Batches:
    for rows in read_csv(paths, _API_LAYOUT, notes):
        frame = rows_of_device(rows, device, notes)
        levels = {level: names.api_level(level) for level in frame["level"].drop_nulls().unique()}
        frame = frame.with_columns(
            pl.col("level").replace(levels), variance_ns2=pl.col("variance_us2") * 1e6
        )
        yield from batches_of(VENDOR_API_STATISTICS, frame)


def read_step_trace(path: Path, notes: Notes, *, device: int | None = None) -> Batches:
    seen: set[int] = set()
    for rows in read_csv([path], _STEP_LAYOUT, notes):
        frame = rows_of_device(rows, device, notes)
        frame = frame.with_columns(pl.col("step").fill_null(names.NO_STEP))
        for step in frame["step"]:
            if step in seen:
                which = "without a step" if step == names.NO_STEP else f"for step {step}"
                raise SourceError(path, f"has several rows {which}; one capture has only one")
            seen.add(step)
        yield from batches_of(VENDOR_STEPS, frame)
