"""`kernel_details.csv` and msprof's `op_summary*.csv`: one row per kernel or communication op."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rankhouse.schemas import raw
from rankhouse.schemas.counters import COMMON_COUNTERS
from rankhouse.sources.ascend import names
from rankhouse.sources.ascend.counters import check_counter_count, counter_columns, counter_name
from rankhouse.sources.ascend.names import CONTROL_NAME, CONTROL_TYPE
from rankhouse.sources.ascend.text.devices import (
    DEVICE,
    ids_in_name,
    rows_of_device,
    rows_of_first_device,
)
from rankhouse.sources.ascend.text.frames import batches_of, ids, to_array
from rankhouse.sources.ascend.text.trace_links import TraceLinks
from rankhouse.sources.batches import Batch, Batches
from rankhouse.sources.io.csv.layout import Field, Header, Kind, Layout, Need, title_key
from rankhouse.sources.io.csv.reader import ROW, read_csv
from rankhouse.sources.io.errors import Notes, SourceError
from rankhouse.sources.io.faults import quoted
from rankhouse.sources.io.lazy_polars import pl

_LAYOUT = Layout(
    "a kernel CSV",
    {
        "device": DEVICE,
        "step": Field(Kind.INTEGER, ("Step Id",)),
        "model_id": Field(Kind.INTEGER, ("Model ID",)),
        "iteration_id": Field(Kind.INTEGER, ("Infer ID",)),
        "task_id": Field(Kind.INTEGER, ("Task ID",)),
        "stream_id": Field(Kind.INTEGER, ("Stream ID",)),
        "context_id": Field(Kind.INTEGER, ("Context ID",)),
        "name": Field(Kind.TEXT, ("Op Name", "Name"), Need.COLUMN),
        "op_type": Field(Kind.TEXT, ("OP Type", "Type")),
        "op_state": Field(Kind.TEXT, ("OP State",)),
        "task_type": Field(Kind.TEXT, ("Accelerator Core", "Task Type"), Need.COLUMN),
        "start_ns": Field(Kind.INSTANT, ("Start Time", "Task Start Time"), Need.VALUE),
        "duration_ns": Field(Kind.DURATION, ("Duration", "Task Duration"), Need.COLUMN),
        "block_dim": Field(Kind.INTEGER, ("Block Num", "Block Dim")),
        "mix_block_dim": Field(Kind.INTEGER, ("Mix Block Num", "Mix Block Dim")),
        "hf32_eligible": Field(Kind.TEXT, ("HF32 Eligible",)),
        "input_shapes": Field(Kind.TEXT, ("Input Shapes",)),
        "input_data_types": Field(Kind.TEXT, ("Input Data Types",)),
        "input_formats": Field(Kind.TEXT, ("Input Formats",)),
        "output_shapes": Field(Kind.TEXT, ("Output Shapes",)),
        "output_data_types": Field(Kind.TEXT, ("Output Data Types",)),
        "output_formats": Field(Kind.TEXT, ("Output Formats",)),
    },
    lookalikes={
        "task_start_time": "was written by msprof-analyze, not by the profiler: it has other "
        "columns and rounded start times. Ingest the profiler database that it was made from"
    },
)
_TIMES = ("device", "step", "name", "start_ns", "duration_ns")
_TIMES_LAYOUT = replace(_LAYOUT, fields={name: _LAYOUT.fields[name] for name in _TIMES})

# MindSpore writes `launch op/kernel`, and both may be paths such as Default/network/Add-op3.
# A trace, where there is one, has the last word on where the kernel's own name begins.
_AFTER_LAUNCH_OP = (r"-op\d+/(.+)$", r"^\w+::.*/([^/]+)$", r"/((?:hcom_|aclnn)[^/]*)$")
_COUNTER = "counter:"  # keeps the title of a counter from colliding with the name of a field
_NO_COUNTER = re.compile(
    r"(task)?waittime(us)?|modelname|griddim|batchid|(unnamed\d*|index|row|line|id|no|序号)?"
)
_VENDOR_TITLES = [
    "aicore_time(us)",
    "aiv_time(us)",
    "cube_utilization(%)",
    *(re.sub("_ns$", "(us)", counter.name) for counter in COMMON_COUNTERS),
]
_COMMON_TITLES = {title_key(title): title for title in reversed(_VENDOR_TITLES)}


def read_kernels(
    paths: Sequence[Path],
    notes: Notes,
    *,
    device: int | None,
    as_tasks: bool,
    links: TraceLinks | None = None,
) -> Batches:
    """Read the slices of one export. With `as_tasks`, its rows also stand in for the tasks."""
    task_type, name = pl.col("task_type"), pl.col("name")
    is_communication = (
        task_type.str.to_uppercase().is_in(names.COMMUNICATION_TYPES).fill_null(False)
    )
    is_control = pl.coalesce(
        task_type.str.contains(CONTROL_TYPE), name.str.contains(CONTROL_NAME), False
    )
    blocks = read_csv(paths, _LAYOUT, notes, _counter_positions)
    for rows in rows_of_first_device(blocks, notes) if device is None else blocks:
        frame = _cleaned(rows_of_device(rows, device, notes).with_columns(ids_in_name(rows)))
        if links:
            frame = links.attach(frame)
        yield from batches_of(raw.COMMUNICATION_OPS, frame.filter(is_communication))
        tasks = frame.filter(~is_communication)
        kernels = tasks.filter(~is_control)
        yield from batches_of(raw.KERNELS, kernels)
        yield from _counters(kernels, rows.others)
        if links:
            yield from batches_of(raw.KERNELS, links.labels(kernels))
        if as_tasks:
            yield from batches_of(raw.TASKS, _as_tasks(tasks))


def kernel_times(paths: Sequence[Path], device: int | None) -> Iterator[pl.DataFrame]:
    """Yield only the rows' names and times. The faults are left for `read_kernels` to note."""
    for rows in read_csv(paths, _TIMES_LAYOUT, Notes()):
        if (frame := rows_of_device(rows, device, Notes())).height:
            yield frame.select("name", "start_ns", "duration_ns")


def kernel_steps(paths: Sequence[Path], device: int | None) -> Iterator[pl.DataFrame]:
    """Yield the step and the start of those rows that name their step."""
    for rows in read_csv(paths, _TIMES_LAYOUT, Notes()):
        if "step" not in rows.header.places:
            return
        frame = rows_of_device(rows, device, Notes()).select(*ids("step"), "start_ns").drop_nulls()
        if frame.height:
            yield frame


def _counter_positions(path: Path, header: Header) -> dict[str, tuple[int, bool]]:
    """Take every unknown column for a counter. One that turns out to hold text is dropped."""
    counters: dict[str, tuple[int, bool]] = {}
    seen = set()
    for position in header.others:
        key = title_key(header.titles[position])
        if _NO_COUNTER.fullmatch(key):
            continue
        title = _COMMON_TITLES.get(key, header.titles[position])
        is_sure = counter_name(title).startswith(("aic_", "aiv_", "cube_utilization"))
        if key in seen and is_sure:
            raise SourceError(path, f"has the column {quoted(title)} twice; delete one of them")
        seen.add(key)
        counters.setdefault(_COUNTER + title, (position, is_sure))
    check_counter_count(len(counters), path)
    return counters


def _cleaned(frame: pl.DataFrame) -> pl.DataFrame:
    has_blocks = pl.col("block_dim") > 0
    is_schedule = pl.col("name").str.contains(names.SCHEDULE_KERNEL)
    return frame.with_columns(
        *ids("step", "model_id", "iteration_id", "task_id", "stream_id", "context_id"),
        pl.coalesce(*(pl.col("name").str.extract(each) for each in _AFTER_LAUNCH_OP), "name"),
        pl.when(has_blocks).then("block_dim"),
        pl.when(has_blocks).then("mix_block_dim"),
        pl.col("input_shapes", "output_shapes").str.strip_chars('"'),
        pl.col("op_state").str.to_lowercase().replace({"1": "dynamic", "0": "static"}),
        kind=pl.when(is_schedule).then(pl.lit("schedule")).otherwise(pl.lit("compute")),
        seq=ROW,
        counter_key=ROW,
        op_key=ROW,
    )


def _counters(kernels: pl.DataFrame, columns: Sequence[str]) -> Batches:
    if not columns:
        return
    values = [kernels.get_column(name) for name in columns]
    is_counted = pl.select(pl.any_horizontal(column.is_not_null() for column in values)).to_series()
    if is_counted.any():
        counters = {
            column.name.removeprefix(_COUNTER): to_array(column.filter(is_counted))
            for column in values
        }
        keys = to_array(kernels["counter_key"].filter(is_counted))
        yield Batch(raw.KERNEL_COUNTERS, counter_columns(counters, 1000), counter_key=keys)


def _as_tasks(frame: pl.DataFrame) -> pl.DataFrame:
    task_type = pl.col("task_type").fill_null(raw.UNTYPED)
    return frame.drop("seq").with_columns(
        kernel_name="name", host_type=task_type, device_type=task_type
    )
