"""Load the events of a Chrome trace into a DuckDB table, which spills to disk if it is large."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow as pa

from rankhouse.sources.io import limits
from rankhouse.sources.io.decoding import check_size
from rankhouse.sources.io.duck import RELEASE_MEMORY_EARLY, as_os_error, connect_bounded
from rankhouse.sources.io.errors import LimitError, SourceError
from rankhouse.sources.io.trace_wrapper import CUT_OFF, unwrap_events

_BATCH_ROWS = 16_384
_MIN_MEMORY_BYTES = 128 * 2**20  # DuckDB's own buffers for JSON and for joins
_EDGE_BYTES = 4096


class EventStore:
    """A private database of one trace. Its errors are raised as errors of that file."""

    def __init__(
        self, path: Path, connection: duckdb.DuckDBPyConnection, members: dict[str, Any]
    ) -> None:
        self.members = members  # of the JSON object around the events, if there is one
        self._path = path
        self._connection = connection

    def run(self, sql: str) -> None:
        with _as_source_errors(self._path):
            self._connection.execute(sql)

    def add(self, name: str, rows: pa.Table) -> None:
        self._connection.from_arrow(rows).create(name)

    def table(self, sql: str, parameters: Sequence[object] = ()) -> pa.Table:
        with _as_source_errors(self._path), self._connection.cursor() as cursor:
            return cursor.sql(sql, params=parameters).to_arrow_table()

    def batches(self, sql: str) -> Iterator[pa.RecordBatch]:
        with _as_source_errors(self._path), self._connection.cursor() as cursor:
            reader: pa.RecordBatchReader = cursor.sql(sql).to_arrow_reader(_BATCH_ROWS)
            yield from reader

    def columns(self, view: str, names: Sequence[str]) -> Iterator[dict[str, pa.Array]]:
        """Read those of the named columns that a view has, some rows at a time."""
        for batch in self.batches(
            f"SELECT COLUMNS(lambda name: name IN {list(names)}) FROM {view}"
        ):
            if batch.num_rows:
                # Copies, because DuckDB frees a batch's text only with the last of its columns.
                yield {name: pa.concat_arrays([batch[name]]) for name in batch.schema.names}


@contextmanager
def open_events(
    path: Path, load_sql: str, scratch: Path, memory_bytes: int
) -> Iterator[EventStore]:
    """Run `load_sql`, which reads the file `$file` in events of at most `$event_bytes`."""
    check_size(path, limits.TRACE_BYTES)
    scratch.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="trace-", dir=scratch) as folder:
        spill = Path(folder, "spill")
        with connect_bounded(spill, max(memory_bytes, _MIN_MEMORY_BYTES)) as connection:
            connection.execute(RELEASE_MEMORY_EARLY)
            with _as_source_errors(path):
                members = _load(connection, path, load_sql, Path(folder, "events.json").absolute())
            yield EventStore(path, connection, members)


def _load(
    connection: duckdb.DuckDBPyConnection, path: Path, sql: str, stand_in: Path
) -> dict[str, Any]:
    """Load the trace through `stand_in`: a link to it, or a copy if it is no plain UTF-8 array."""
    parameters = {"file": glob.escape(str(stand_in)), "event_bytes": limits.LINE_BYTES}
    if _is_plain_array(path):
        stand_in.symlink_to(path.absolute())
        try:
            connection.execute(sql, parameters)
        except duckdb.InvalidInputException as error:
            if "utf-8" not in str(error).lower():
                raise
        else:
            return {}
        finally:
            stand_in.unlink()
    members = unwrap_events(path, stand_in)
    pa.default_memory_pool().release_unused()  # DuckDB has an allocator of its own
    connection.execute(sql, parameters)
    stand_in.unlink()
    return members


def _is_plain_array(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_EDGE_BYTES)
        if b"\0" in head or not head.lstrip().startswith(b"["):
            return False
        file.seek(max(0, path.stat().st_size - _EDGE_BYTES))
        tail = file.read().rstrip()
    if tail and not tail.endswith(b"]"):
        raise SourceError(path, CUT_OFF)
    return bool(tail)


@contextmanager
def _as_source_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except duckdb.IOException as error:
        raise as_os_error(error) from error
    except duckdb.OutOfMemoryException:
        raise SourceError(path, "cannot be read in the memory allowed; raise --memory") from None
    except (duckdb.InvalidInputException, duckdb.DataError, UnicodeDecodeError) as error:
        # DuckDB's message quotes the file's bytes, which may not be text.
        message = str(error)
        if "maximum_object_size" in message and "exceeded" in message:
            cause = f"has an event over the limit of {limits.LINE_BYTES:,} bytes"
            raise LimitError(path, cause) from None
        detail = re.sub(r'^.*?events\.json",?:? *', "", message, flags=re.DOTALL)
        detail = detail.partition("\n")[0].partition(" Try ")[0][:200]
        raise SourceError(path, f"is not a valid list of trace events: {detail}") from None
