"""Write a run in Chrome's trace format, which Perfetto opens. A rank is a process."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TextIO

from duckdb import DuckDBPyConnection

from rankhouse.timeline.choice import Rank, query
from rankhouse.timeline.lanes import Lanes

_BATCH_ROWS = 20_000
_TRACK_ORDER = ("step", "idle", "compute", "schedule", "communication", "marker", "framework")
_DETAILS = ("step", "op_type", "shapes", "module", "event", "on_rank")

# What has no step of its own is kept if it overlaps a chosen step of its rank, on host or device.
_CHOSEN = """
    WITH slices AS (
        SELECT own.* REPLACE (step + coalesce(shift, 0) AS step)
        FROM ({slices}) AS own LEFT JOIN of_run('step_shifts') USING (rank)
    ),
    extents AS (
        SELECT rank, min(start_ns) AS from_ns, max(end_ns) AS until_ns
        FROM slices WHERE list_contains($steps, step) GROUP BY rank, step
    ),
    windows AS (SELECT rank, list([from_ns, until_ns]) AS windows FROM extents GROUP BY rank)
    SELECT slices.*
    FROM slices LEFT JOIN windows USING (rank)
    WHERE $steps IS NULL OR coalesce(
        list_contains($steps, step),
        list_bool_or([start_ns < span[2] AND end_ns > span[1] FOR span IN windows])
    )
    ORDER BY rank, start_ns, end_ns DESC, track, name
"""
_MEMORY = """
    SELECT rank, 'memory' AS kind, component AS name, time_ns AS start_ns, time_ns AS end_ns,
        allocated_bytes, reserved_bytes
    FROM of_run('memory_records') WHERE list_contains($ranks, rank) AND time_ns IS NOT NULL
"""
_PATH = """
    SELECT step, 'critical path' AS track, kind, coalesce(name, 'idle') AS name, rank AS on_rank,
        start_ns, start_ns + duration_ns AS end_ns
    FROM of_run('critical_path')
    WHERE $steps IS NULL OR list_contains($steps, step)
    ORDER BY start_ns, end_ns DESC
"""


class _Place(NamedTuple):
    pid: int
    tid: int
    start_ns: int
    end_ns: int


def write_trace(
    db: DuckDBPyConnection,
    file: TextIO,
    ranks: Sequence[Rank],
    steps: Sequence[int] | None,
    about: dict[str, str],
) -> int:
    """Write these ranks and steps, or all steps for None. Return the number of events."""
    trace = _Trace(db, ranks, steps)
    file.write('{"displayTimeUnit": "ns", "traceEvents": [')
    count = 0
    for count, event in enumerate(trace.events(), start=1):
        file.write(f"{',' * (count > 1)}\n{event}")
    other = about | {"origin_ns": str(trace.origin_ns)}
    file.write(f'\n], "otherData": {json.dumps(other)}}}\n')
    return count


class _Trace:
    def __init__(
        self, db: DuckDBPyConnection, ranks: Sequence[Rank], steps: Sequence[int] | None
    ) -> None:
        self._db, self._ranks, self._steps = db, sorted(ranks), steps and list(steps)
        parts = (query("device_slices"), query("host_slices"), _MEMORY)
        slices = " UNION ALL BY NAME ".join(f"FROM ({part})" for part in parts)
        self._chosen = _CHOSEN.format(slices=slices)
        self._numbers = [rank.rank for rank in ranks]
        self._places: dict[tuple[str, int, int], _Place] = {}
        self._threads: dict[tuple[int, str, int], int] = {}
        self._lanes: dict[tuple[int, str], Lanes] = defaultdict(Lanes)
        self._waits = db.execute(query("waits"), {"ranks": self._numbers}).fetchall()
        self._waiting = {
            key
            for kind, rank, own, last_rank, last in self._waits
            for key in ((kind, rank, own), (kind, last_rank, last))
        }
        # Perfetto reads microseconds as a double, which would round those since 1970.
        firsts = dict(
            db.execute(
                f"SELECT rank, min(start_ns) FROM ({slices}) GROUP BY rank",
                {"ranks": self._numbers},
            ).fetchall()
        )
        path = db.execute("SELECT min(start_ns) FROM of_run('critical_path')").fetchall()[0]
        starts = [firsts[r.rank] - (r.offset_ns or 0) for r in ranks if r.rank in firsts]
        self.origin_ns: int = min([*starts, *filter(None, path)], default=0)

    def events(self) -> Iterator[str]:
        zeros = {rank.rank: self.origin_ns + (rank.offset_ns or 0) for rank in self._ranks}
        for rank in self._ranks:
            name = f"rank {rank.rank}" + (f" ({rank.host})" if rank.host else "")
            yield from _named("process", rank.rank + 1, 0, name, rank.rank + 1)
        for row in self._rows(self._chosen, ranks=self._numbers):
            pid, zero_ns = row["rank"] + 1, zeros[row["rank"]]
            if row["kind"] == "memory":
                yield _counter(row, pid, zero_ns)
            else:
                yield from self._slice(row, pid, zero_ns)
        path_pid = max(zeros) + 2
        for place, row in enumerate(self._rows(_PATH)):
            if not place:
                yield from _named("process", path_pid, 0, "critical path", 0)
            yield from self._slice(row, path_pid, self.origin_ns, "critical_path")
        yield from self._arrows()

    def _rows(self, sql: str, **parameters: Any) -> Iterator[dict[str, Any]]:
        result = self._db.execute(sql, parameters | {"steps": self._steps})
        names = [name for name, *_ in result.description]
        while rows := result.fetchmany(_BATCH_ROWS):
            yield from (dict(zip(names, row, strict=True)) for row in rows)

    def _slice(
        self, row: dict[str, Any], pid: int, zero_ns: int, category: str = ""
    ) -> Iterator[str]:
        start_ns, track, kind = row["start_ns"] - zero_ns, row["track"], row["kind"]
        end_ns = max(start_ns, row["end_ns"] - zero_ns)
        lane = self._lanes[pid, track].place(start_ns, end_ns)
        if not (tid := self._threads.get((pid, track, lane))):
            # Perfetto takes a thread with its process's number for the main one.
            tid = self._threads[pid, track, lane] = 10**6 + len(self._threads)
            order = _TRACK_ORDER.index(kind) if kind in _TRACK_ORDER else len(_TRACK_ORDER)
            yield from _named("thread", pid, tid, f"{track} ({lane + 1})" if lane else track, order)
        own = ("op", "op_id") if kind == "communication" else ("kernel", "kernel_id")
        if (key := (own[0], pid - 1, row.get(own[1], -1))) in self._waiting:
            self._places[key] = _Place(pid, tid, start_ns, end_ns)
        details = {name: row[name] for name in _DETAILS if row.get(name) is not None}
        event = {"ph": "X", "name": row["name"] or kind, "cat": category or kind, "args": details}
        yield _event(event, pid, tid, ts=start_ns, dur=end_ns - start_ns)

    def _arrows(self) -> Iterator[str]:
        """Draw one from the start of the last arrival into each op that waited for it."""
        for number, (kind, rank, own, last_rank, last) in enumerate(self._waits, start=1):
            source, target = (
                self._places.get(key) for key in ((kind, last_rank, last), (kind, rank, own))
            )
            if not (source and target):
                continue
            # An arrow belongs to the slice around its time, and cannot point backwards.
            leaves_ns = source.start_ns + 1
            arrives_ns = max(leaves_ns + 1, target.start_ns + 1)
            if leaves_ns < source.end_ns and arrives_ns < target.end_ns:
                arrow = {"name": "arrived last", "cat": "wait", "id": number}
                yield _event(arrow | {"ph": "s"}, source.pid, source.tid, ts=leaves_ns)
                yield _event(arrow | {"ph": "f", "bp": "e"}, target.pid, target.tid, ts=arrives_ns)


def _counter(row: dict[str, Any], pid: int, zero_ns: int) -> str:
    levels = {name: row[name] for name in ("allocated_bytes", "reserved_bytes")}
    known = {name: level for name, level in levels.items() if level is not None}
    event = {"ph": "C", "name": f"memory of {row['name']}", "args": known}
    return _event(event, pid, 0, ts=row["start_ns"] - zero_ns)


def _named(what: str, pid: int, tid: int, name: str, order: int) -> Iterable[str]:
    return (
        _event({"ph": "M", "name": f"{what}_{key}", "args": {key: value}}, pid, tid)
        for key, value in (("name", name), ("sort_index", order))
    )


def _event(fields: dict[str, Any], pid: int, tid: int, **times_ns: int) -> str:
    """Write the times as microseconds digit by digit, so that no nanosecond is lost."""
    times = "".join(f', "{name}": {ns // 1000}.{ns % 1000:03}' for name, ns in times_ns.items())
    return f'{json.dumps(fields)[:-1]}, "pid": {pid}, "tid": {tid}{times}}}'
