"""Stream a SQLite table as Arrow batches of stated types, whatever its cells really hold."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

import adbc_driver_manager
import adbc_driver_sqlite
import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.sources.io.errors import Notes
from rankhouse.sources.io.missing import MISSING_TEXT
from rankhouse.sources.io.sqlite.cells import Encoding, UnusualPagesError, expect
from rankhouse.sources.io.sqlite.file import MissingColumnError, SqliteFile, unreadable
from rankhouse.sources.io.sqlite.pages import StoredTable, Wanted, decode_table

_BATCH_ROWS = 2**16
_PLAUSIBLE_INSTANT_NS = 10**17


class Kind(Enum):
    INTEGER = auto()
    INSTANT_AS_TEXT = auto()
    REAL = auto()
    FRACTION = auto()  # what rounding a number to a whole one takes away
    TEXT = auto()

    @property
    def is_real(self) -> bool:
        return self in (Kind.REAL, Kind.FRACTION)

    @property
    def type(self) -> pa.DataType:
        return pa.float64() if self.is_real else pa.string() if self is Kind.TEXT else pa.int64()

    @property
    def example(self) -> str:
        return "0.5" if self.is_real else "''" if self is Kind.TEXT else "0"


@dataclass(frozen=True)
class Field:
    kind: Kind
    names: tuple[str, ...]  # the column's names across releases, the preferred one first
    required: bool = False
    scale: int | None = None  # for integers that may be stored with a fraction


def integer(*names: str, required: bool = False, scale: int | None = None) -> Field:
    return Field(Kind.INTEGER, names, required, scale)


def real(*names: str, required: bool = False) -> Field:
    return Field(Kind.REAL, names, required)


def text(*names: str, required: bool = False) -> Field:
    return Field(Kind.TEXT, names, required)


class _MixedTypesError(Exception):
    """A column holds a value that the plain query cannot deliver in its stated type."""


class Database(SqliteFile):
    def __init__(self, path: Path, notes: Notes, scratch: Path) -> None:
        self.notes = notes
        self._adbc: adbc_driver_manager.AdbcConnection | None = None
        super().__init__(path, scratch)

    def close(self) -> None:
        if self._adbc:
            self._adbc.close()
            self._adbc_database.close()
        super().close()

    def scan(
        self, table: str, fields: Mapping[str, Field], tail: str = "", source: str | None = None
    ) -> Iterator[dict[str, pa.Array]]:
        """Yield the fields in stored order. An absent optional column is all NULL.

        `tail` is a WHERE clause. `source` is a query over the table to read in its place, and
        must state its own order.
        """
        if not self.has_rows(table):
            return
        try:
            found = self._locate(self.columns(source or table), fields)
            if tail:
                self.rows(f"SELECT 1 FROM {source or table} {tail} LIMIT 0")
        except MissingColumnError as error:
            self.notes.loss(self.path, f"{table} is skipped: {error.cause}")
            return
        present = {key: fields[key] for key in found}
        query = f"{source} {tail}" if source else f"{table} NOT INDEXED {tail}"
        batches = self._typed_batches(
            table, present, found, query, is_ordered=bool(source), is_whole=not (source or tail)
        )
        for batch in batches:
            arrays, length = dict(zip(found, batch, strict=True)), len(batch[0])
            yield {
                key: self._valid(arrays[key]) if key in found else pa.nulls(length, f.kind.type)
                for key, f in fields.items()
            }

    def lacks(self, table: str, field: Field) -> bool:
        """Whether the table is there, but the column is not."""
        present = {name.lower() for name in self.columns(table)}
        return bool(present) and present.isdisjoint(map(str.lower, field.names))

    def _stored_order(self, table: str) -> str:
        """Name the key by which a table is stored. A covering index would give another order."""
        # Only a table without row ids is itself an index.
        key = [_quoted(name) for _, _, name in self.rows(f"PRAGMA index_info({table})")]
        return ", ".join(key) or "_rowid_"

    def _locate(self, columns: list[str], fields: Mapping[str, Field]) -> dict[str, str]:
        present = {name.lower(): name for name in columns}
        found = {}
        for key, field in fields.items():
            names = [present[name.lower()] for name in field.names if name.lower() in present]
            quoted = list(map(_quoted, names))
            if quoted:
                # A viewer may have added the column under its other name, and left that empty.
                found[key] = quoted[0] if len(quoted) == 1 else f"coalesce({', '.join(quoted)})"
            elif field.required:
                raise MissingColumnError(self.path, f"no such column: {field.names[0]}")
        return found

    def _typed_batches(
        self,
        table: str,
        fields: Mapping[str, Field],
        columns: Mapping[str, str],
        source: str,
        *,
        is_ordered: bool,
        is_whole: bool,
    ) -> Iterator[list[pa.Array]]:
        """Try three ways of reading, fastest first. Each goes on where the one before gave up."""
        delivered = 0

        def query(expression: Callable[[Field, str], str]) -> str:
            values = ", ".join(expression(field, columns[key]) for key, field in fields.items())
            order = "" if is_ordered else f"ORDER BY {self._stored_order(table)}"
            # Without a LIMIT, SQLite may drop the order of a subquery.
            return f"SELECT {values} FROM {source} {order} LIMIT -1 OFFSET {delivered}"

        if is_whole:
            with suppress(UnusualPagesError):
                for batch in self._decode_pages(table, fields, columns):
                    delivered += len(batch[0])
                    yield batch
                return
        with suppress(_MixedTypesError):
            for batch in self._execute(fields, query(_plain)):
                _check_instants(fields, batch)
                delivered += len(batch[0])
                yield batch
            return
        yield from self._execute(fields, query(_guarded))
        self._report_odd_numbers(table, fields, columns, source)

    def _decode_pages(
        self, source: str, fields: Mapping[str, Field], columns: Mapping[str, str]
    ) -> Iterator[list[pa.Array]]:
        declared = [
            (_quoted(name), kind.upper(), is_key)
            for _, name, kind, _, _, is_key, _ in self.rows(f"PRAGMA table_xinfo({source})")
        ]
        positions = {name: position for position, (name, _, _) in enumerate(declared)}
        expect(positions.keys() >= set(columns.values()), "a column under two names")
        key = [(name, kind) for name, kind, is_key in declared if is_key]
        wanted = []
        for name, field in fields.items():
            encoding = Encoding[field.kind.name]
            if key == [(columns[name], "INTEGER")]:
                expect(field.kind is Kind.INTEGER and not field.scale, "a row id to convert")
                encoding = Encoding.ROWID
            wanted.append(Wanted(positions[columns[name]], encoding, field.scale))
        table = StoredTable(self.readable, self.root_page(source), width=len(declared))
        return decode_table(table, wanted)

    def _execute(self, fields: Mapping[str, Field], query: str) -> Iterator[list[pa.Array]]:
        # ADBC takes its types from the first rows, so the first row is one that we state.
        example = ", ".join(field.kind.example for field in fields.values())
        if self._adbc is None:
            self._adbc_database = adbc_driver_sqlite.connect(self.uri)
            self._adbc = adbc_driver_manager.AdbcConnection(self._adbc_database)
        try:
            with adbc_driver_manager.AdbcStatement(self._adbc) as statement:
                statement.set_options(**{"adbc.sqlite.query.batch_rows": str(_BATCH_ROWS)})
                statement.set_sql_query(f"SELECT {example} UNION ALL SELECT * FROM ({query})")
                stream, _ = statement.execute_query()
                with pa.RecordBatchReader.from_stream(stream) as reader:
                    if reader.schema.types != [field.kind.type for field in fields.values()]:
                        raise _MixedTypesError
                    for number, batch in enumerate(reader):
                        if len(rows := batch if number else batch.slice(1)):
                            yield rows.columns
        except (adbc_driver_manager.Error, pa.ArrowException, OSError) as error:
            if "Type mismatch" in str(error):
                raise _MixedTypesError from error
            raise unreadable(self.path, error) from error

    def _report_odd_numbers(
        self, table: str, fields: Mapping[str, Field], columns: Mapping[str, str], source: str
    ) -> None:
        numeric = {key: field for key, field in fields.items() if field.kind is not Kind.TEXT}
        counts = [
            f"sum({_guarded(field, column)} IS NULL AND {column} NOT IN {MISSING_TEXT}), "
            f"sum(typeof({column}) = 'real' AND {column} > {2**53})"
            for field, column in ((field, columns[key]) for key, field in numeric.items())
        ]
        (found,) = self.rows(f"SELECT {', '.join(counts)} FROM {source}")
        for field, texts, rounded in zip(numeric.values(), found[::2], found[1::2], strict=True):
            name = f"{table}.{field.names[0]}"
            if texts:
                self.notes.loss(self.path, f"{name} has text in {texts} of its rows, now NULL")
            if rounded and not field.kind.is_real and not field.scale:
                self.notes.doubt(self.path, f"{name} holds doubles, so its last digits are rounded")

    def _valid(self, column: pa.Array) -> pa.Array:
        if column.type != pa.string():
            return column
        try:
            column.validate(full=True)
        except pa.ArrowInvalid:
            self.notes.doubt(self.path, "some text is not UTF-8; the odd bytes are replaced")
            raw = column.cast(pa.binary()).to_pylist()
            return pa.array(
                [value and value.decode(errors="replace") for value in raw], pa.string()
            )
        return column


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _plain(field: Field, column: str) -> str:
    if field.kind is Kind.INSTANT_AS_TEXT:
        return f"CAST({column} AS INTEGER)"
    if field.kind is Kind.TEXT:
        return f"CAST({column} AS TEXT)"
    if field.kind is Kind.FRACTION:
        return f"iif(typeof({column}) = 'real', {column} - round({column}), 0)"
    return _scaled(field.scale, column, column) if field.scale else column


def _check_instants(fields: Mapping[str, Field], batch: list[pa.Array]) -> None:
    """Notice where a bare CAST went wrong: it reads `N/A` as 0 and `1.7e18` as 1."""
    for field, column in zip(fields.values(), batch, strict=True):
        if field.kind is Kind.INSTANT_AS_TEXT and pc.less(column, _PLAUSIBLE_INSTANT_NS).true_count:
            raise _MixedTypesError


def _scaled(scale: int, column: str, otherwise: str) -> str:
    """Scale the whole part as an integer: it can exceed what a double holds exactly."""
    whole = f"CAST({column} AS INTEGER)"
    return (
        f"CASE typeof({column}) WHEN 'integer' THEN {column} * {scale} WHEN 'real' THEN "
        f"{whole} * {scale} + CAST(round(({column} - {whole}) * {scale}) AS INTEGER) "
        f"ELSE {otherwise} END"
    )


def _guarded(field: Field, column: str) -> str:
    if field.kind is Kind.TEXT:
        return _plain(field, column)
    is_number = f"typeof({column}) IN ('integer', 'real')"
    # The comparison converts the text too, but only if all of it is a number.
    is_numeric_text = f"CAST({column} AS NUMERIC) = {column}"
    if field.kind.is_real:
        value = _plain(field, column)
        return f"CASE WHEN {is_number} OR {is_numeric_text} THEN CAST({value} AS REAL) END"
    is_digits = f"CAST(CAST({column} AS INTEGER) AS TEXT) = trim({column})"
    scale = field.scale or 1
    from_text = f"CASE WHEN {is_digits} THEN CAST({column} AS INTEGER) * {scale} END"
    return f"CAST({_scaled(scale, column, from_text)} AS INTEGER)"
