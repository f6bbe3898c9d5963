"""Grow a real GPU trace into a job of several ranks and many steps, keeping its layout of text."""

import gzip
import re
from decimal import Decimal
from pathlib import Path

_STEPS, _STEPS_US = 3, 700_000  # of the real trace, and a little more than they take
_IDS = re.compile(r'("(?:External id|correlation|id|Ev Idx)": )(\d+)')
_START = re.compile(r'("ts": )([\d.]+)')
_STEP = re.compile(r"(ProfilerStep#)(\d+)")


def write_traces(folder: Path, real: Path, ranks: int, repeats: int) -> None:
    text = gzip.decompress(real.read_bytes()).decode()
    head, events, tail = re.fullmatch(r'(?s)(.*?"traceEvents": \[)(.*\})(\s*\].*)', text).groups()
    events = ",".join(_repeated(events, number) for number in range(repeats))
    members = str(list(range(ranks)))
    text = re.sub(
        r'("(?:world_size|pg_size|Group size)": )2', rf"\g<1>{ranks}", head + events + tail
    )
    text = text.replace('"ranks": [0, 1]', f'"ranks": {members}').replace(
        '"[0, 1]"', f'"{members}"'
    )
    folder.mkdir(parents=True)
    for rank in range(ranks):
        (folder / f"rank-{rank}.json").write_text(text.replace('"rank": 0', f'"rank": {rank}', 1))


def _repeated(events: str, number: int) -> str:
    for pattern, change in ((_IDS, 10**6), (_START, _STEPS_US), (_STEP, _STEPS)):
        events = pattern.sub(lambda m, by=change * number: f"{m[1]}{Decimal(m[2]) + by}", events)
    return events
