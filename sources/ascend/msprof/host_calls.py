"""`api_event.db`: the host's calls, timed by a counter of the host's CPU."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.schemas.recorded import HOST_CALLS
from rankhouse.sources.ascend.columns import as_id, translate
from rankhouse.sources.ascend.names import api_level
from rankhouse.sources.ascend.open_files import OpenFiles
from rankhouse.sources.ascend.roles import Role
from rankhouse.sources.batches import Batch, Batches, checked_duration, null_where, scaled
from rankhouse.sources.io import limits
from rankhouse.sources.io.decoding import read_text
from rankhouse.sources.io.errors import SourceError
from rankhouse.sources.io.jsonfile import load_json
from rankhouse.sources.io.sqlite.scan import integer, text

TABLE = "ApiData"
_FIELDS = {
    "level": text("level", required=True),
    "kind": text("struct_type", required=True),
    "acl_name": text("id"),
    "item": text("item_id"),
    "thread_id": integer("thread_id"),
    "connection_id": integer("connection_id"),
    "start": integer("start", required=True),
    "end": integer("end", required=True),
}


@dataclass(frozen=True)
class _Clock:
    """One reading of the counter, with the epoch time at that moment."""

    count: int
    epoch_ns: int
    ns_per_count: float

    def instants(self, counts: pa.Array) -> pa.Array:
        return pc.add(scaled(pc.subtract(counts, self.count), self.ns_per_count), self.epoch_ns)


def read_host_calls(files: OpenFiles) -> Batches:
    db = files.database(Role.API_EVENT_DB)
    if not (clock := _clock(files)):
        cause = "is not read: its times need the host folder's info.json, start_info and start log"
        note = files.notes.doubt if files.source.has(Role.API_CSV) else files.notes.loss
        note(db.path, cause)
        return
    for rows in db.scan(TABLE, _FIELDS):
        level = translate(rows["level"], api_level)
        # Each level keeps the call's name in another column.
        by_level = pc.make_struct(pc.equal(level, "acl"), pc.equal(level, "communication"))
        name = pc.case_when(by_level, rows["acl_name"], rows["item"], rows["kind"])
        # The call that starts the profiler has an end, but no start.
        start = null_where(rows["start"], pc.less_equal(rows["start"], 0))
        duration = scaled(pc.subtract(rows["end"], start), clock.ns_per_count)
        yield Batch(
            HOST_CALLS,
            level=level,
            name=name,
            start_ns=clock.instants(start),
            duration_ns=checked_duration(duration, db.path, TABLE, files.notes),
            thread_id=rows["thread_id"],
            connection_id=as_id(rows["connection_id"]),
        )


def _clock(files: OpenFiles) -> _Clock | None:
    info, log = files.source.file(Role.HOST_INFO), files.source.file(Role.HOST_CLOCK_LOG)
    offset_ns = files.host_offset_ns or files.monotonic_offset_ns
    if info is None or offset_ns is None:
        return None
    if not (mhz := _counter_mhz(info)):
        # The calls were then timed by the monotonic clock itself.
        now_ns = files.facts.session_start_ns or offset_ns
        return _Clock(now_ns - offset_ns, now_ns, 1)
    if log is None:
        return None
    readings = dict(re.findall(r"(\w+): *(\d{1,18})\b", read_text(log, limits.SIDE_FILE_BYTES)))
    if not readings.keys() >= {"cntvct", "clock_monotonic_raw"}:
        raise SourceError(log, "expected numbers after cntvct and clock_monotonic_raw")
    epoch_ns = int(readings["clock_monotonic_raw"]) + offset_ns
    return _Clock(int(readings["cntvct"]), epoch_ns, 1000 / mhz)


def _counter_mhz(path: Path) -> float | None:
    match load_json(path, limits.SIDE_FILE_BYTES):
        case {"CPU": [{"Frequency": frequency}, *_]} if frequency:
            mhz = float(frequency) if re.fullmatch(r"\d+(\.\d*)?", str(frequency)) else math.nan
            if not math.isfinite(mhz):
                raise SourceError(path, f"the CPU's Frequency is {frequency!r}, and not a number")
            return mhz
    return None
