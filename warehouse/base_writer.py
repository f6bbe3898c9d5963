"""Write the readers' batches to one Parquet file per base table."""

from collections import Counter, defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rankhouse.schemas.arrow import TEXT, arrow_schema
from rankhouse.schemas.model import Table
from rankhouse.sources.batches import Batch, constant

_ROW_GROUP_CELLS = 1_500_000
_FILTER_COLUMNS = ("job", "rank", "capture", "start_ns")


class BaseWriter:
    """Takes the rows of one capture after another.

    Small captures share files, so their rows wait in memory until `accept`. A capture that is
    `alone` streams to disk instead, and discarding it deletes the files.
    """

    def __init__(self, folder: Path, job: str, *, alone: bool) -> None:
        self.rows_written = 0
        self._capture = ""
        self._folder = folder
        self._job = job
        self._rank = 0
        self._owner: dict[str, pa.Array] = {}
        self._alone = alone
        self._rows: Counter[Table] = Counter()
        self._pending: dict[Table, list[pa.RecordBatch]] = defaultdict(list)
        self._accepted: dict[Table, list[pa.RecordBatch]] = defaultdict(list)
        self._files: dict[Table, pq.ParquetWriter] = {}

    def begin(self, capture: str, rank: int) -> None:
        self._capture, self._rank = capture, rank
        self._owner = {}
        self._rows.clear()

    def add(self, batch: Batch) -> None:
        self._pending[batch.table].append(self._conform(batch))
        if self._alone:
            self.accept()

    def accept(self) -> None:
        for table, batches in self._pending.items():
            self._accepted[table] += batches
            if sum(map(len, self._accepted[table])) * len(table.columns) >= _ROW_GROUP_CELLS:
                self._flush(table)
        self._pending.clear()

    def discard(self) -> None:
        self._pending.clear()
        if self._alone:
            self._accepted.clear()
            for path in self.finish().values():
                path.unlink()

    def finish(self) -> dict[str, Path]:
        """Close the files, and return them by table."""
        for table in list(self._accepted):
            self._flush(table)
        files, self._files = self._files, {}
        for file in files.values():
            file.close()
        pa.default_memory_pool().release_unused()  # DuckDB comes next, with an allocator of its own
        return {table.name: self._path(table) for table in files}

    def _path(self, table: Table) -> Path:
        return self._folder / f"{table.name}.parquet"

    def _conform(self, batch: Batch) -> pa.RecordBatch:
        first, length = self._rows[batch.table], batch.length
        self._rows[batch.table] += length
        columns = {**self._owner_columns(length), **batch.columns}
        schema = arrow_schema(batch.table)
        names = schema.names
        if "seq" in names and "seq" not in columns:
            columns["seq"] = pa.arange(first, first + length)
        arrays = [
            _as_type(columns[name], kind) if name in columns else pa.nulls(length, kind)
            for name, kind in zip(names, schema.types, strict=True)
        ]
        return pa.RecordBatch.from_arrays(arrays, schema=schema)

    def _owner_columns(self, length: int) -> dict[str, pa.Array]:
        """Return job, rank and capture as columns. All batches of a capture share their memory."""
        if not self._owner or len(self._owner["job"]) < length:
            self._owner = {
                "job": constant(self._job, length),
                "rank": pa.repeat(pa.scalar(self._rank, pa.int64()), length),
                "capture": constant(self._capture, length),
            }
        return {name: column.slice(0, length) for name, column in self._owner.items()}

    def _flush(self, table: Table) -> None:
        if table not in self._files:
            self._files[table] = _open(self._path(table), arrow_schema(table))
        # Parquet falls back to plain text if the dictionary changes within a row group.
        rows = pa.Table.from_batches(self._accepted.pop(table)).unify_dictionaries()
        self._files[table].write_table(rows)
        self.rows_written += len(rows)


def _as_type(column: pa.Array, wanted: pa.DataType) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if column.type == wanted:
        return column
    if wanted == TEXT:
        return pc.dictionary_encode(column.cast(pa.string()))
    return column.cast(wanted)


def _open(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    # Times and ids rise in small steps, which the delta encoding stores in a byte or two.
    deltas = {field.name: "DELTA_BINARY_PACKED" for field in schema if field.type == pa.int64()}
    return pq.ParquetWriter(
        str(path),
        schema,
        filesystem=pa.fs.LocalFileSystem(),
        compression="zstd",
        compression_level=1,
        use_dictionary=[field.name for field in schema if field.type == TEXT],
        column_encoding=deltas,
        write_statistics=[name for name in _FILTER_COLUMNS if name in schema.names],
        store_schema=False,
    )
