"""Stream a query's rows into NumPy, one group at a time, so that memory holds only one."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import duckdb
import numpy as np
import numpy.typing as npt
import pyarrow as pa

# A structured array: rows["name"] is a column, and rows[mask] some of the rows.
Rows: TypeAlias = npt.NDArray[Any]
_BATCH_ROWS = 100_000


def groups_of(
    relation: duckdb.DuckDBPyRelation, keys: Sequence[str], order: Sequence[str]
) -> Iterator[Rows]:
    """Yield the rows of each key, sorted by `order`. Every value must be a number or a flag."""
    pending: list[Rows] = []
    for batch in relation.order(", ".join([*keys, *order])).to_arrow_reader(_BATCH_ROWS):
        for part in split_by(as_rows(batch), keys):
            if pending and any(pending[0][key][0] != part[key][0] for key in keys):
                yield joined(pending)
                pending = []
            pending.append(part)
    if pending:
        yield joined(pending)


def as_rows(table: pa.Table | pa.RecordBatch) -> Rows:
    columns = {name: table[name].to_numpy(zero_copy_only=False) for name in table.column_names}
    rows = np.empty(len(table), [(name, column.dtype) for name, column in columns.items()])
    for name, column in columns.items():
        rows[name] = column
    return rows


def joined(parts: Sequence[Rows]) -> Rows:
    """Concatenate rows as plain bytes. NumPy would otherwise copy them field by field."""
    if parts[0].dtype.hasobject:  # a flag that can be NULL
        return np.concatenate(parts)
    as_bytes = f"V{parts[0].itemsize}"
    return np.concatenate([part.view(as_bytes) for part in parts]).view(parts[0].dtype)


def dense_ids(*keys: Rows) -> Rows:
    """Number the distinct combinations of whole numbers from 0, in order of first appearance."""
    ids = np.zeros(len(keys[0]), np.int32)
    for place, key in enumerate(keys):
        own = pa.array(key).dictionary_encode()
        if place:
            combined = ids * np.int64(len(own.dictionary)) + own.indices.to_numpy()
            own = pa.array(combined).dictionary_encode()
        ids = own.indices.to_numpy()
    return ids


def starts_of_runs(values: Rows) -> Rows:
    """Tell which values differ from the one before."""
    differs = np.ones(len(values), bool)
    differs[1:] = values[1:] != values[:-1]
    return differs


def spread(firsts: Rows, counts: Rows) -> Rows:
    """Join the ranges that begin at `firsts` and have these lengths."""
    ends = np.cumsum(counts)
    offsets: Rows = np.repeat(firsts - ends + counts, counts)
    return offsets + np.arange(len(offsets))


def split_by(rows: Rows, keys: Sequence[str]) -> list[Rows]:
    """Cut sorted rows wherever a key changes."""
    changes = np.logical_or.reduce([rows[key][1:] != rows[key][:-1] for key in keys])
    cuts = [0, *(np.flatnonzero(changes) + 1), len(rows)]
    return [rows[first:last] for first, last in pairwise(cuts) if last > first]


def taken(column: pa.Array, rows: pa.Array) -> pa.Array:
    """Take some rows of a short column. Its texts are not copied, but stay in a dictionary."""
    return (column.dictionary_encode() if column.type == pa.string() else column).take(rows)
