"""From polars frames to the batches that readers yield."""

import polars as pl
import pyarrow as pa

from rankhouse.schemas.model import Table
from rankhouse.sources.batches import NO_ID, Batch, Batches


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
