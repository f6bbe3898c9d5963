"""The declared tables as Arrow schemas."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import pyarrow as pa

from rankhouse.schemas.model import Table

# Names repeat on nearly every row, so text travels as a dictionary all the way into Parquet.
TEXT = pa.dictionary(pa.int32(), pa.string())

_TYPES = {
    "BIGINT": pa.int64(),
    "BIGINT[]": pa.list_(pa.int64()),
    "BIGINT[][]": pa.list_(pa.list_(pa.int64())),
    "BOOLEAN": pa.bool_(),
    "DOUBLE": pa.float64(),
    "MAP(VARCHAR, DOUBLE)": pa.map_(pa.string(), pa.float64()),
    "VARCHAR": TEXT,
    "VARCHAR[]": pa.list_(pa.string()),
}


@cache
def arrow_schema(table: Table) -> pa.Schema:
    return pa.schema([(column.name, _TYPES[column.type]) for column in table.stored_columns])


def from_records(table: Table, records: Sequence[Mapping[str, Any]]) -> pa.Table:
    """Build a small table from dictionaries. A missing key becomes NULL."""
    return pa.Table.from_pylist(list(records), schema=arrow_schema(table))
