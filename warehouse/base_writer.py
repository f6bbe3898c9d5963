"""Write the readers' batches to one Parquet file per base table."""

from collections import Counter, defaultdict
from pathlib import Path

import pyarrow as pa

from rankhouse.schemas.model import Table
from rankhouse.sources.batches import Batch, constant
from rankhouse.sources.io.parquet import TableWriter, conformed


class BaseWriter:
    """Takes the rows of one capture after another.

    Small captures share files, so their rows wait in memory until `accept`. A capture that is
    `alone` streams to disk instead, and discarding it deletes the files.
    """

    def __init__(self, folder: Path, job: str, *, alone: bool, threads: int = 1) -> None:
        self._capture = ""
        self._folder = folder
        self._job = job
        self._rank = 0
        self._owner: dict[str, pa.Array] = {}
        self._alone = alone
        self._threads = threads
        self._rows: Counter[Table] = Counter()
        self._pending: dict[Table, list[pa.RecordBatch]] = defaultdict(list)
        self._writers: dict[Table, TableWriter] = {}

    def begin(self, capture: str, rank: int) -> None:
        self._capture, self._rank = capture, rank
        self._owner = {}
        self._rows.clear()

    def add(self, batch: Batch) -> None:
        first, length = self._rows[batch.table], batch.length
        self._rows[batch.table] += length
        columns = {**self._owner_columns(length), **batch.columns}
        if "seq" in batch.table.column_names and "seq" not in columns:
            columns["seq"] = pa.arange(first, first + length)
        self._pending[batch.table].append(conformed(batch.table, columns, length))
        if self._alone:
            self.accept()

    def accept(self) -> None:
        while self._pending:
            table, batches = self._pending.popitem()
            if table not in self._writers:
                path = self._folder / f"{table.name}.parquet"
                self._writers[table] = TableWriter(path, in_background=self._threads > 1)
            for batch in batches:
                self._writers[table].add(batch)

    def discard(self) -> None:
        self._pending.clear()
        if self._alone:
            for path in self.finish().values():
                path.unlink()

    def finish(self) -> dict[str, Path]:
        """Close the files, and return them by table."""
        writers, self._writers = self._writers, {}
        for writer in writers.values():
            writer.close()
        return {table.name: writer.path for table, writer in writers.items()}

    def _owner_columns(self, length: int) -> dict[str, pa.Array]:
        """Return job, rank and capture as columns. All batches of a capture share their memory."""
        if not self._owner or len(self._owner["job"]) < length:
            self._owner = {
                "job": constant(self._job, length),
                "rank": pa.repeat(pa.scalar(self._rank, pa.int64()), length),
                "capture": constant(self._capture, length),
            }
        return {name: column.slice(0, length) for name, column in self._owner.items()}
