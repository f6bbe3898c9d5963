"""Load the events of a Chrome trace into a DuckDB table, which spills to disk if it is large."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa

from rankhouse.sources.io import limits
from rankhouse.sources.io.decoding import check_size, text_chunks
from rankhouse.sources.io.duck import as_os_error, connect_bounded
from rankhouse.sources.io.errors import LimitError, SourceError
from rankhouse.sources.io.faults import quoted

_BATCH_ROWS = 65_536
_MIN_MEMORY_BYTES = 128 * 2**20  # DuckDB's own buffers for JSON and for joins
_EDGE_BYTES = 4096
_WRAPPER = re.compile(r'\s*\{.*?"traceEvents"\s*:\s*(?=\[)', re.DOTALL)
_CUT_OFF = "is cut off before the end of its events; the file may still be copying"


class EventStore:
    """A private database of one trace. Its errors are raised as errors of that file."""

    def __init__(self, path: Path, connection: duckdb.DuckDBPyConnection) -> None:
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
            with _as_source_errors(path):
                _load(connection, path, load_sql, Path(folder, "events.json").absolute())
            yield EventStore(path, connection)


def _load(connection: duckdb.DuckDBPyConnection, path: Path, sql: str, stand_in: Path) -> None:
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
            return
        finally:
            stand_in.unlink()
    _write_plain_array(path, stand_in)
    connection.execute(sql, parameters)
    stand_in.unlink()


def _is_plain_array(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_EDGE_BYTES)
        if b"\0" in head or not head.lstrip().startswith(b"["):
            return False
        file.seek(max(0, path.stat().st_size - _EDGE_BYTES))
        tail = file.read().rstrip()
    if tail and not tail.endswith(b"]"):
        raise SourceError(path, _CUT_OFF)
    return bool(tail)


def _write_plain_array(path: Path, target: Path) -> None:
    """Copy the array of events as UTF-8, out of the object that some tools wrap it in."""
    chunks = text_chunks(path, limits.TRACE_BYTES)
    text = next(chunks)
    if wrapper := _WRAPPER.match(text):
        text = text[wrapper.end() :]
    if not text.lstrip().startswith("["):
        cause = f"is not a list of trace events; it starts with {quoted(text.lstrip())}"
        raise SourceError(path, cause if text.strip() else "is empty")
    array_end, last_character = 0, ""
    with target.open("wb") as file:
        for chunk in chain([text], chunks):
            data = chunk.encode()
            if (bracket := data.rfind(b"]")) >= 0:
                array_end = file.tell() + bracket + 1
            last_character = chunk.rstrip()[-1:] or last_character
            file.write(data)
        file.truncate(array_end)
    if not array_end or last_character != ("}" if wrapper else "]"):
        raise SourceError(path, _CUT_OFF)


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
