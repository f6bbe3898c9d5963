"""`trace_view.json`: the only text file that has host calls, device tasks and their links."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import pyarrow as pa

from rankhouse.schemas import recorded, staging
from rankhouse.schemas.model import Table
from rankhouse.sources import names
from rankhouse.sources.batches import Batch, Batches
from rankhouse.sources.errors import Notes, SourceError
from rankhouse.sources.task_types import CONTROL_NAME, CONTROL_TYPE
from rankhouse.sources.text.trace_events import EventStore, open_events
from rankhouse.sources.text.trace_links import SLACK_NS, TraceLinks

_GROUP_TRACK = re.compile(r"(?:Group (.*) )?Communication(?: OP)?", re.IGNORECASE)
_LONGEST_GROUP_INDEX = 6  # older releases number the groups instead of naming them


class Trace:
    """The tables that one trace can give. Each method can be called alone, in any order."""

    def __init__(self, path: Path, events: EventStore, notes: Notes) -> None:
        self._path = path
        self._events = events
        self._notes = notes

    def host(self) -> Batches:
        yield from self._rows(recorded.STEPS, "steps")
        yield from self._rows(recorded.FRAMEWORK_CALLS, "framework_calls")
        yield from self._rows(recorded.FRAMEWORK_LINKS, "framework_links")
        yield from self._rows(recorded.HOST_CALLS, "host_calls")
        yield from self._rows(recorded.FREQUENCIES, "frequencies")
        yield from self._rows(recorded.GARBAGE_COLLECTIONS, "garbage_collections")
        yield from self._rows(recorded.MARKERS, "markers")

    def tasks(self) -> Batches:
        return self._rows(staging.TASKS, "tasks")

    def links(self, *, label_tasks: bool = False) -> TraceLinks:
        return TraceLinks(self._events, label_tasks=label_tasks)

    def pieces(self) -> Batches:
        strays = 0
        for batch in self._rows(staging.COMMUNICATION_PIECES, "communication_pieces"):
            strays += batch.columns["op_key"].null_count
            yield batch
        if strays:
            self._notes.doubt(self._path, f"{strays:,} communication pieces lie in no op")

    def kernels(self) -> Batches:
        """Stand in for a missing kernel CSV. A trace has no op types, shapes or counters."""
        yield from self._rows(staging.KERNELS, "kernels")
        yield from self._rows(staging.COMMUNICATION_OPS, "communication_ops")

    def _rows(self, table: Table, view: str) -> Batches:
        wanted = ", ".join(f"'{name}'" for name in table.column_names)
        for batch in self._events.batches(f"SELECT COLUMNS(lambda c: c IN ({wanted})) FROM {view}"):
            if batch.num_rows:
                yield Batch(table, dict(zip(batch.schema.names, batch.columns, strict=True)))


@contextmanager
def open_trace(path: Path, notes: Notes, *, scratch: Path, memory_bytes: int) -> Iterator[Trace]:
    """Parse the file once, into a folder below `scratch` that is removed afterwards."""
    with open_events(path, _script("trace_events.sql"), scratch, memory_bytes) as events:
        _check(path, events, notes)
        events.add("groups", _groups(events))
        events.add("api_levels", _api_levels(events))
        events.run(
            _script("trace_views.sql").format(
                control_type=CONTROL_TYPE,
                control_name=CONTROL_NAME,
                schedule_kernel=names.SCHEDULE_KERNEL,
                communication_types=names.COMMUNICATION_TYPES,
                slack_ns=SLACK_NS,
            )
        )
        yield Trace(path, events, notes)


def _script(name: str) -> str:
    return files("rankhouse.sources.text").joinpath(name).read_text(encoding="utf-8")


def _check(path: Path, events: EventStore, notes: Notes) -> None:
    [counts] = events.table(
        """
        SELECT
            count(*) AS slices,
            count(*) FILTER (start_ns IS NULL) AS unstarted,
            count(*) FILTER (start_ns IS NOT NULL AND duration_ns IS NULL) AS unended,
            count(*) FILTER (ts_is_number) AS rounded,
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
