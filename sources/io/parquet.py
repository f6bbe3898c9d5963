"""Write Arrow rows of a declared table to Parquet."""

import math
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rankhouse.schemas.arrow import TEXT, arrow_schema
from rankhouse.schemas.model import Table

_ROW_GROUP_BYTES = 12 * 10**6
_BUFFER_BYTES = 2**16
_FEW_ROWS = 200
_FILTER_COLUMNS = ("job", "rank", "capture", "run", "step", "start_ns")


def conformed(table: Table, columns: Mapping[str, pa.Array], length: int) -> pa.RecordBatch:
    """Give the columns the table's order and types. One that is left out becomes NULL."""
    schema = arrow_schema(table)
    arrays = [
        _as_type(columns[name], kind) if name in columns else pa.nulls(length, kind)
        for name, kind in zip(schema.names, schema.types, strict=True)
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _as_type(column: pa.Array, wanted: pa.DataType) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if column.type == wanted:
        return column
    if wanted == TEXT:
        return pc.dictionary_encode(column.cast(pa.string()))
    return column.cast(wanted)


class TableWriter:
    """Gathers batches into row groups. Without rows, it makes no file."""

    def __init__(self, path: Path, *, in_background: bool = False) -> None:
        self.path = path
        self._waiting: list[pa.RecordBatch] = []
        self._waiting_bytes = 0
        self._is_closing = False
        self._opened = ExitStack()
        self._file: pq.ParquetWriter | None = None
        self._thread = ThreadPoolExecutor(1) if in_background else None
        self._writing: Future[None] | None = None

    def add(self, batch: pa.RecordBatch) -> None:
        self._waiting += [batch] if len(batch) else []
        texts = (each.dictionary for each in batch.columns if isinstance(each, pa.DictionaryArray))
        self._waiting_bytes += 8 * len(batch) * batch.num_columns
        self._waiting_bytes += sum(each.get_total_buffer_size() for each in texts)
        if self._waiting_bytes >= _ROW_GROUP_BYTES:
            self._flush(self._thread)

    def close(self) -> None:
        self._is_closing = True
        try:
            self._flush(None)
        finally:
            if self._thread:
                self._thread.shutdown()
            self._opened.close()

    def _flush(self, thread: ThreadPoolExecutor | None) -> None:
        batches, self._waiting, self._waiting_bytes = self._waiting, [], 0
        if self._writing:
            self._writing.result()
        if batches and thread:
            self._writing = thread.submit(self._write, batches)
        elif batches:
            self._write(batches)

    def _write(self, batches: list[pa.RecordBatch]) -> None:
        # Parquet falls back to plain text if the dictionary changes within a row group.
        rows = pa.Table.from_batches(batches).unify_dictionaries()
        if not self._file:
            opening = open_parquet(self.path, rows, are_all=self._is_closing)
            self._file = self._opened.enter_context(opening)
        self._file.write_table(rows)


@contextmanager
def open_parquet(path: Path, rows: pa.Table, *, are_all: bool) -> Iterator[pq.ParquetWriter]:
    """Open a file for these rows, and for more of their kind unless they `are_all`."""
    options = _encodings(rows.schema, len(rows) if are_all else math.inf)
    with (
        # Without a buffer, each page and each of its headers would be a system call.
        pa.BufferedOutputStream(pa.OSFile(str(path), "wb"), _BUFFER_BYTES) as stream,
        pq.ParquetWriter(stream, rows.schema, store_schema=False, **options) as file,
    ):
        yield file


def _encodings(schema: pa.Schema, rows: float) -> dict[str, object]:
    if rows <= _FEW_ROWS:  # setting up the encodings would take most of the time
        return {"use_dictionary": False, "write_statistics": False}
    types = dict(zip(schema.names, schema.types, strict=True))
    integers = [name for name, kind in types.items() if kind == pa.int64()]
    return {
        "compression": "zstd",
        "compression_level": 1,
        "use_dictionary": [name for name, kind in types.items() if kind in (TEXT, pa.string())],
        # Times and ids rise in small steps, which the delta encoding stores in a byte or two.
        "column_encoding": dict.fromkeys(integers, "DELTA_BINARY_PACKED"),
        "write_statistics": [name for name in _FILTER_COLUMNS if name in types],
        "write_batch_size": 2**14,
    }
