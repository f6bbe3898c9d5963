"""Put a trace whose times were rebased back on the clock of the capture's other files."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa

from rankhouse.sources.io.chrome_trace import EventStore
from rankhouse.sources.io.errors import Notes, SourceError

# Tables of name, start_ns and duration_ns. A later one costs more to get, and is used only if the
# earlier ones are not in the trace at their own times.
KernelSamples: TypeAlias = Iterable[pa.Table]

_ROUNDING_NS = 1000
_YEAR_2001_NS = 10**18
# Each pair of a kernel and an event with its name and length votes for the offset between them.
_OFFSETS = f"""
WITH pairs AS (
    SELECT sample.start_ns - events.start_ns AS offset_ns
    FROM sample
    JOIN events ON split_part(sample.name, '/', -1) = split_part(events.name, '/', -1)
    WHERE phase = 'X' AND abs(sample.duration_ns - events.duration_ns) <= 10 AND offset_ns NOTNULL
),
votes AS (
    SELECT DISTINCT
        quantile_disc(offset_ns, 0.5) OVER near AS offset_ns,
        count(*) OVER near AS votes
    FROM pairs
    WINDOW near AS (
        ORDER BY pairs.offset_ns RANGE BETWEEN {_ROUNDING_NS} PRECEDING AND {_ROUNDING_NS} FOLLOWING
    )
)
SELECT offset_ns FROM votes
WHERE votes >= (SELECT count(*) / 3 FROM sample)
QUALIFY votes = max(votes) OVER () OR abs(offset_ns) <= {_ROUNDING_NS}
"""


def align_clock(path: Path, events: EventStore, notes: Notes, kernels: KernelSamples) -> None:
    offsets: list[int] | None = None
    for sample in kernels:
        events.run("DROP TABLE IF EXISTS sample")
        events.add("sample", sample)
        offsets = events.table(_OFFSETS)["offset_ns"].to_pylist()
        if any(abs(offset) <= _ROUNDING_NS for offset in offsets):
            return
    if offsets is None:
        if _holds(events, f"SELECT max(start_ns) < {_YEAR_2001_NS} FROM events"):
            notes.doubt(path, "its times do not count from 1970, and are kept as they are")
    elif offsets and max(offsets) - min(offsets) <= _ROUNDING_NS:
        offset = min(offsets)
        events.run(f"UPDATE events SET start_ns = start_ns + {offset}")
        notes.doubt(path, f"its times were moved by {offset / 1e9:,.6f} s, to match the kernels'")
    elif not _holds(
        events,
        "SELECT min(start_ns) <= (SELECT max(start_ns) FROM sample) "
        "AND max(start_ns + duration_ns) >= (SELECT min(start_ns) FROM sample) "
        "FROM events WHERE phase = 'X'",
    ):
        raise SourceError(
            path,
            "covers another time than the kernels beside it, and no one offset makes them agree. "
            "Is it from another run?",
        )


def _holds(events: EventStore, condition: str) -> bool:
    return bool(events.table(condition)[0][0].as_py())
