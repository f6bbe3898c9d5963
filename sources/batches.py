"""What every reader yields, and the column operations that readers share."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.schemas.model import Table
from rankhouse.sources.errors import Notes

NO_ID = 4294967295
_LONGEST_NS = 7 * 86400 * 10**9
_FIRST_ENTRY = pa.scalar(0, pa.int32())
Columns: TypeAlias = Mapping[str, pa.Array]


class Batch(NamedTuple):
    """Rows of one base table, without job, rank and capture.

    A column that is left out becomes NULL, except `seq`, which then counts the rows. Text may
    be plain or dictionary-encoded.
    """

    table: Table
    columns: Columns


Batches: TypeAlias = Iterator[Batch]


def null_where(column: pa.Array, condition: pa.Array) -> pa.Array:
    if not condition.true_count:
        return column
    return pc.if_else(condition, pa.scalar(None, column.type), column)


def as_id(column: pa.Array) -> pa.Array:
    """Turn the vendor's two ways of saying "no id", -1 and 2^32 - 1, into NULL."""
    return null_where(column, pc.or_(pc.less(column, 0), pc.equal(column, NO_ID)))


def scaled(column: pa.Array, factor: float) -> pa.Array:
    """Convert to a smaller unit, such as µs to ns, as integers. Not for instants."""
    return pc.cast(pc.round(pc.multiply(column, float(factor))), pa.int64(), safe=False)


def constant(value: str, length: int) -> pa.Array:
    zeros = pa.repeat(_FIRST_ENTRY, length)
    return pa.DictionaryArray.from_arrays(zeros, pa.array([value], pa.string()), safe=False)


def checked_duration(duration: pa.Array, path: Path, what: str, notes: Notes) -> pa.Array:
    """Turn impossible durations into NULL, and say so."""
    for impossible, fault in (
        (pc.less(duration, 0), "end before they start"),
        (pc.greater(duration, _LONGEST_NS), "last over a week"),
    ):
        if impossible.true_count:
            notes.loss(path, f"some rows of {what} {fault}; their durations are NULL")
            duration = null_where(duration, impossible)
    return duration
