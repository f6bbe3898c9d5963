"""Stream a query's rows into NumPy, one group at a time, so that memory holds only one."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import duckdb
import numpy as np
import numpy.typing as npt

# A structured array: rows["name"] is a column, and rows[mask] some of the rows.
Rows: TypeAlias = npt.NDArray[Any]
_BATCH_ROWS = 100_000


def groups_of(
    relation: duckdb.DuckDBPyRelation, keys: Sequence[str], order: Sequence[str]
) -> Iterator[Rows]:
    """Yield the rows of each key, sorted by `order`. Every value must be a number or a flag."""
    pending: list[Rows] = []
    for batch in relation.order(", ".join([*keys, *order])).to_arrow_reader(_BATCH_ROWS):
        columns = {name: batch[name].to_numpy(zero_copy_only=False) for name in batch.column_names}
        rows = np.empty(len(batch), [(name, column.dtype) for name, column in columns.items()])
        for name, column in columns.items():
            rows[name] = column
        for part in split_by(rows, keys):
            if pending and any(pending[0][key][0] != part[key][0] for key in keys):
                yield np.concatenate(pending)
                pending = []
            pending.append(part)
    if pending:
        yield np.concatenate(pending)


def split_by(rows: Rows, keys: Sequence[str]) -> list[Rows]:
    """Cut sorted rows wherever a key changes."""
    changes = np.logical_or.reduce([rows[key][1:] != rows[key][:-1] for key in keys])
    cuts = [0, *(np.flatnonzero(changes) + 1), len(rows)]
    return [rows[first:last] for first, last in pairwise(cuts) if last > first]
