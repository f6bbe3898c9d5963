"""`trace_view.json`: the only text file that has host calls, device tasks and their links."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from itertools import chain
from pathlib import Path

import pyarrow as pa

from rankhouse.schemas import raw, recorded
from rankhouse.schemas.model import Table
from rankhouse.sources.ascend import names
from rankhouse.sources.ascend.framework.trace_clock import KernelSamples, align_clock
from rankhouse.sources.ascend.framework.trace_devices import keep_one_device
from rankhouse.sources.ascend.names import CONTROL_NAME, CONTROL_TYPE
from rankhouse.sources.ascend.text.trace_links import SLACK_NS, TraceLinks
from rankhouse.sources.batches import Batch, Batches
from rankhouse.sources.io.chrome_trace import EventStore, open_events
from rankhouse.sources.io.errors import Notes, SourceError

_GROUP_TRACK = re.compile(r"(?:Group (.*?) (?:Aicpu )?)?Communication(?: OP)?", re.IGNORECASE)
_LONGEST_GROUP_INDEX = 6  # older releases number the groups instead of naming them
_STAND_INS = {"overlap_spans": "its Overlap Analysis", "stream_spans": "the collectives' streams"}
_FRAMEWORKS = {"MindSpore": "mindspore", "Python": "pytorch"}  # by the name of their process
_HOST_TABLES = (
    *(recorded.STEPS, recorded.FRAMEWORK_CALLS, recorded.FRAMEWORK_LINKS, recorded.HOST_CALLS),
    *(recorded.FREQUENCIES, recorded.GARBAGE_COLLECTIONS, recorded.MARKERS),
    *(recorded.MEMORY_BANDWIDTH, recorded.SOC_BANDWIDTH_LEVELS, recorded.CALL_STACKS),
)


class Trace:
    """The tables that one trace can give, in any order. Its kernels lack types and shapes."""

    def __init__(self, path: Path, events: EventStore, notes: Notes, device: int | None) -> None:
        self._path, self._events, self._notes = path, events, notes
        self.device = device  # None if the trace does not tell

    def rows(self, table: Table, view: str | None = None) -> Batches:
        """Read a base table from a view in trace_views.sql, by default the one of its name."""
        for columns in self._events.columns(view or _view_of(table), table.column_names):
            yield Batch(table, columns)

    def has(self, table: Table) -> bool:
        return self._has_rows(_view_of(table))

    def _has_rows(self, view: str) -> bool:
        return bool(self._events.table(f"SELECT 1 FROM {view} LIMIT 1").num_rows)

    def communication_ops(self) -> Batches:
        if self.has(raw.COMMUNICATION_OPS):
            yield from self.rows(raw.COMMUNICATION_OPS)
        elif view := next(filter(self._has_rows, _STAND_INS), None):
            self._notes.doubt(
                self._path,
                f"has no communication ops. The spans of {_STAND_INS[view]} stand in for them, "
                "which give their time, but no groups and no waits",
            )
            yield from self.rows(raw.COMMUNICATION_OPS, view)

    def framework(self) -> str | None:
        processes = self._events.table("SELECT process FROM processes")["process"].to_pylist()
        return next((name for title, name in _FRAMEWORKS.items() if title in processes), None)

    def host(self) -> Batches:
        return chain.from_iterable(map(self.rows, _HOST_TABLES))

    def links(self, *, label_tasks: bool = False) -> TraceLinks:
        return TraceLinks(self._events, label_tasks=label_tasks)

    def pieces(self) -> Batches:
        strays = 0
        for batch in self.rows(raw.COMMUNICATION_PIECES):
            strays += batch.columns["op_key"].null_count
            yield batch
        if strays:
            self._notes.doubt(self._path, f"{strays:,} communication pieces lie in no op")


@contextmanager
def open_trace(
    path: Path,
    notes: Notes,
    *,
    scratch: Path,
    memory_bytes: int,
    device: int | None = None,
    kernels: KernelSamples = (),
) -> Iterator[Trace]:
    """Parse the file once, into a folder below `scratch` that is removed afterwards.

    Its times are put on the clock of `kernels`, which come from another file of the capture.
    """
    load = _script("trace_events.sql").replace("$no_name", str(names.NO_NAME))
    with open_events(path, load, scratch, memory_bytes) as events:
        _report_unusable_events(path, events, notes)
        device = keep_one_device(path, events, notes, device)
        align_clock(path, events, notes, kernels)
        events.add("groups", _groups(events))
        events.add("api_levels", _api_levels(events))
        events.run(
            _script("trace_views.sql").format(
                control_type=CONTROL_TYPE,
                control_name=CONTROL_NAME,
                schedule_kernel=names.SCHEDULE_KERNEL,
                communication_types=names.COMMUNICATION_TYPES,
                slack_ns=SLACK_NS,
                untyped=raw.UNTYPED,
            )
        )
        yield Trace(path, events, notes, device)


def _view_of(table: Table) -> str:
    return table.name.lstrip("_")


def _script(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _report_unusable_events(path: Path, events: EventStore, notes: Notes) -> None:
    [counts] = events.table(
        """
        SELECT
            count(*) AS slices,
            count(*) FILTER (start_ns IS NULL) AS unstarted,
            count(*) FILTER (start_ns IS NOT NULL AND duration_ns IS NULL) AS unended,
            count(*) FILTER (ts_is_number AND start_ns > 1e18) AS rounded,
            count(*) FILTER (pid IS NULL OR pid NOT IN (
                SELECT pid FROM events WHERE phase = 'M' AND name = 'process_name' AND pid NOTNULL
            )) AS unowned
        FROM events WHERE phase = 'X'
        """
    ).to_pylist()
    if not counts["slices"]:
        raise SourceError(path, "has no timed events")
    for count, cause in (
        ("unstarted", "have no usable start (ts); skipped"),
        ("unended", "have a negative or unreadable length (dur); read as NULL"),
        ("unowned", "belong to a process that the trace does not name; skipped"),
    ):
        if counts[count]:
            notes.loss(path, f"{counts[count]:,} of {counts['slices']:,} events {cause}")
    if counts["rounded"]:
        notes.doubt(path, "its timestamps are JSON numbers, which are exact only to 0.25 µs")


def _groups(events: EventStore) -> pa.Table:
    """List the tracks that hold the ops of a communication group."""
    tracks = events.table(
        """
        SELECT pid, tid, max(track_name) AS title FROM events
        WHERE phase = 'M' AND name = 'thread_name' AND track_name ILIKE '%communication%'
        GROUP BY ALL
        """
    )
    groups = []
    for track in tracks.to_pylist():
        if title := _GROUP_TRACK.fullmatch(track["title"]):
            name = title[1] or ""
            if name and not (name.isdigit() and len(name) <= _LONGEST_GROUP_INDEX):
                track |= {"group_name": name, "group_hash": names.group_hash(name)}
            groups.append(track)
    texts = [(name, pa.string()) for name in ("pid", "group_name", "group_hash")]
    return pa.Table.from_pylist(groups, pa.schema([("tid", pa.int64()), *texts]))


def _api_levels(events: EventStore) -> pa.Table:
    recorded_levels = events.table("SELECT DISTINCT level FROM events WHERE level NOTNULL")["level"]
    levels = [names.api_level(level) for level in recorded_levels.to_pylist()]
    return pa.table({"recorded": recorded_levels, "level": pa.array(levels, pa.string())})
