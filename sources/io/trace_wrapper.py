"""Take a trace's events out of the JSON object around them, and keep its other members."""

import json
import re
from collections import deque
from itertools import chain
from pathlib import Path
from typing import Any

from rankhouse.sources.io import limits
from rankhouse.sources.io.decoding import text_chunks
from rankhouse.sources.io.errors import SourceError
from rankhouse.sources.io.faults import quoted

CUT_OFF = "is cut off before the end of its events; the file may still be copying"
_EVENTS_START = re.compile(r'\s*(?:(\{.*?"traceEvents"\s*:)\s*)?(?=\[)', re.DOTALL)
_MAYBE_EVENTS_END = re.compile(r'[}\[]\s*\](?=\s*(,\s*"|\}\s*$))')
_KEY = re.compile(r'\s*,\s*"([^"]*)"\s*:\s*')
_TRACE_NAME = re.compile(r'"traceName":\s*"[^"]*[^"\\]"')  # not up to an escaped quote
_OBJECT_END = re.compile(r"\s*\}\s*$")
_DECODER = json.JSONDecoder(strict=False)  # Kineto does not escape the lines of its log


def unwrap_events(path: Path, target: Path) -> dict[str, Any]:
    """Copy the array of events to `target` as UTF-8, and return the members beside it."""
    chunks = text_chunks(path, limits.TRACE_BYTES)
    text = next(chunks)
    if not (start := _EVENTS_START.match(text)):
        if text.lstrip().startswith("{") and not text.rstrip().endswith("}") and not next(chunks):
            raise SourceError(path, CUT_OFF)
        cause = f"is not a list of trace events; it starts with {quoted(text.lstrip())}"
        raise SourceError(path, cause if text.strip() else "is empty")
    last_chunks: deque[str] = deque(maxlen=2)
    with target.open("wb") as file:
        for chunk in filter(None, chain([text[start.end() :]], chunks)):
            last_chunks.append(chunk)
            file.write(chunk.encode())
        tail = "".join(last_chunks)[-limits.TRACE_MEMBERS_BYTES :]
        if not start[1]:
            if not tail.rstrip().endswith("]"):
                raise SourceError(path, CUT_OFF)
            return {}
        end, members = _members_after_events(path, tail)
        file.truncate(file.tell() - len(tail[end:].encode()))
    try:
        return dict(_DECODER.decode(start[1] + "null}")) | members
    except (ValueError, RecursionError) as error:
        raise SourceError(path, f"is not valid JSON before its events: {error}") from None


def _members_after_events(path: Path, tail: str) -> tuple[int, dict[str, Any]]:
    """The events end at the first bracket after which only members of the outer object follow."""
    # Kineto does not escape the backslashes of a Windows path.
    tail = _TRACE_NAME.sub(lambda name: name[0].replace("\\", "/"), tail)
    for bracket in _MAYBE_EVENTS_END.finditer(tail):
        position, members = bracket.end(), {}
        try:
            while key := _KEY.match(tail, position):
                members[key[1]], position = _DECODER.raw_decode(tail, key.end())
        except (ValueError, RecursionError):
            continue
        if _OBJECT_END.match(tail, position):
            return bracket.end(), members
    if '"traceName"' in tail and tail.rstrip().endswith("}"):  # Kineto writes it after the events
        cause = "is not valid JSON where its events end, or has over 1 MiB after them"
        raise SourceError(path, cause)
    raise SourceError(path, CUT_OFF)
