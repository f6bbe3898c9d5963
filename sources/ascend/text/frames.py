"""Turn polars frames into the batches that readers yield."""

from __future__ import annotations

import pyarrow as pa

from rankhouse.schemas.model import Table
from rankhouse.sources.ascend.names import NO_ID
from rankhouse.sources.batches import Batch, Batches
from rankhouse.sources.io.lazy_polars import pl


def to_array(column: pl.Series) -> pa.Array:
    array = column.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    return array.cast(pa.string()) if column.dtype == pl.String else array


def batches_of(table: Table, frame: pl.DataFrame) -> Batches:
    """Yield the frame's rows, if any, in those of its columns that the table has."""
    if frame.height:
        names = [name for name in table.column_names if name in frame.columns]
        yield Batch(table, {name: to_array(frame[name]) for name in names})


def ids(*names: str) -> list[pl.Expr]:
    """Turn the vendor's two ways of saying "no id" into NULL."""
    return [pl.when(pl.col(name) >= 0, pl.col(name) != NO_ID).then(name) for name in names]
