"""What every reader yields, and the column operations that readers share."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.schemas.arrow import arrow_schema
from rankhouse.schemas.model import Table
from rankhouse.sources.io.errors import Notes

_LONGEST_NS = 7 * 86400 * 10**9
_FIRST_ENTRY = pa.scalar(0, pa.int32())
Columns: TypeAlias = Mapping[str, pa.Array]


class Batch:
    """Rows of one base table, without job, rank and capture.

    A column that is left out becomes NULL, except `seq`, which then counts the rows. Text may
    be plain or dictionary-encoded.
    """

    def __init__(self, table: Table, /, *groups: Columns, **named: pa.Array) -> None:
        self.table = table
        self.columns = {name: group[name] for group in (*groups, named) for name in group}
        self.length = len(next(iter(self.columns.values())))


Batches: TypeAlias = Iterator[Batch]


def batches_of_records(table: Table, records: Sequence[Mapping[str, Any]]) -> Batches:
    """Yield rows that are dictionaries, if there are any."""
    if records:
        rows = pa.RecordBatch.from_pylist(records, arrow_schema(table))
        yield Batch(table, {name: rows[name] for name in records[0]})


def null_where(column: pa.Array, condition: pa.Array) -> pa.Array:
    if not condition.true_count:
        return column
    return pc.if_else(condition, pa.scalar(None, column.type), column)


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
