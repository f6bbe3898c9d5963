"""What the host did, from the unified database: calls, steps, marks and collections."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.schemas import recorded
from rankhouse.sources.ascend.columns import as_id
from rankhouse.sources.ascend.names import api_level
from rankhouse.sources.ascend.unified.database import SPAN, UnifiedDatabase
from rankhouse.sources.batches import Batch, Batches
from rankhouse.sources.io.sqlite.scan import Field, Kind, integer

_CALL = {
    "name": integer("name", required=True),
    "type": integer("type"),
    "thread": integer("globalTid"),
    "connection": integer("connectionId"),
}
_LINE_BREAKS = re.compile(r"[\r\n]")
_LETTER = re.compile(r"[A-Za-z]")


def read_host_work(db: UnifiedDatabase) -> Batches:
    yield from _read_host_calls(db)
    yield from _read_framework_calls(db)
    yield from _read_markers(db)

    for rows in db.scan("STEP_TIME", SPAN | {"step": integer("id", required=True)}):
        yield Batch(recorded.STEPS, db.span(rows, "STEP_TIME"), step=rows["step"])

    for rows in db.scan("GC_RECORD", SPAN | {"thread": integer("globalTid")}):
        thread = {"thread_id": _thread_id(rows["thread"])}
        yield Batch(recorded.GARBAGE_COLLECTIONS, db.span(rows, "GC_RECORD"), thread)

    links = {
        "link_id": integer("id", required=True),
        "connection_id": integer("connectionId", required=True),
    }
    for rows in db.scan("CONNECTION_IDS", links):
        yield Batch(recorded.FRAMEWORK_LINKS, rows)

    frames = {
        "call_stack_id": integer("id", required=True),
        "depth": integer("stackDepth"),
        "frame": integer("stack", required=True),
    }
    for rows in db.scan("PYTORCH_CALLCHAINS", frames):
        frame = db.names(rows["frame"], "PYTORCH_CALLCHAINS")
        yield Batch(recorded.CALL_STACKS, rows, frame=frame)


def _thread_id(global_thread_id: pa.Array) -> pa.Array:
    """Drop the high half of the id, which is the process id."""
    return pc.bit_wise_and(global_thread_id, 0xFFFFFFFF)


def _read_host_calls(db: UnifiedDatabase) -> Batches:
    for rows in db.scan("CANN_API", SPAN | _CALL):
        yield Batch(
            recorded.HOST_CALLS,
            db.span(rows, "CANN_API"),
            level=db.enum(rows["type"], "ENUM_API_TYPE", api_level),
            name=db.names(rows["name"], "CANN_API"),
            thread_id=_thread_id(rows["thread"]),
            connection_id=as_id(rows["connection"]),
        )


def _read_framework_calls(db: UnifiedDatabase) -> Batches:
    fields = _CALL | {
        "start": Field(Kind.INSTANT_AS_TEXT, ("startNs",), required=True),
        "end": Field(Kind.INSTANT_AS_TEXT, ("endNs",), required=True),
        "sequence": integer("sequenceNumber"),
        "shapes": integer("inputShapes"),
        "types": integer("inputDtypes"),
        "stack": integer("callchainId"),
    }
    for table in ("PYTORCH_API", "MINDSPORE_API"):
        for rows in db.scan(table, fields):
            shapes, types = (db.names(rows[key], table, _one_line) for key in ("shapes", "types"))
            if _has_words(shapes) and not _has_words(types):
                shapes, types = types, shapes  # some releases fill each column with the other
            yield Batch(
                recorded.FRAMEWORK_CALLS,
                db.span(rows, table),
                kind=db.enum(rows["type"], "ENUM_API_TYPE"),
                name=db.names(rows["name"], table),
                thread_id=_thread_id(rows["thread"]),
                link_id=rows["connection"],
                sequence_number=as_id(rows["sequence"]),
                input_shapes=shapes,
                input_data_types=types,
                call_stack_id=rows["stack"],
            )


def _one_line(text: str) -> str:
    return _LINE_BREAKS.sub("", text)


def _has_words(column: pa.Array) -> bool:
    return any(map(_LETTER.search, column.dictionary.to_pylist()))


def _read_markers(db: UnifiedDatabase) -> Batches:
    table = "MSTX_EVENTS"
    names = ("message", "domainId", "eventType", "globalTid", "connectionId")
    for rows in db.scan(table, SPAN | {name: integer(name) for name in names}):
        yield Batch(
            recorded.MARKERS,
            db.span(rows, table),
            message=db.names(rows["message"], table),
            domain=db.names(_known_domain(rows["domainId"]), table),
            event_type=db.enum(rows["eventType"], "ENUM_MSTX_EVENT_TYPE"),
            thread_id=_thread_id(rows["globalTid"]),
            connection_id=as_id(rows["connectionId"]),
        )


def _known_domain(ids: pa.Array) -> pa.Array:
    """Turn 65535, which releases without domains write, into NULL."""
    return as_id(pc.if_else(pc.equal(ids, 65535), -1, ids))
