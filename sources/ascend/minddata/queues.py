"""MindSpore's data-pipeline files: the queue on the host, and GetNext on the device."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from rankhouse.schemas.model import Table
from rankhouse.schemas.raw import QUEUE_LINES
from rankhouse.schemas.recorded import GET_NEXT_WAITS
from rankhouse.sources.ascend.text.frames import batches_of
from rankhouse.sources.batches import Batches
from rankhouse.sources.io.csv import numerals
from rankhouse.sources.io.csv.layout import Kind
from rankhouse.sources.io.decoding import line_blocks
from rankhouse.sources.io.errors import Notes, SourceError
from rankhouse.sources.io.faults import CUT_OFF, LineFaults, quoted
from rankhouse.sources.io.lazy_polars import pl

_SERIES = {0: "get", 1: "push", 2: "total"}


def read_queue(path: Path, notes: Notes) -> Batches:
    """Read `device_queue_profiling_N.txt` or `dataset_iterator_profiling_N.txt`."""

    def parse(lines: pl.DataFrame) -> pl.DataFrame:
        is_time, is_depth = _count(0) == 0, _count(0) == 1
        series = _count(1).replace_strict(_SERIES, default=None, return_dtype=pl.String)
        duration = numerals.parse(_field(3), Kind.DURATION, 10**6)
        is_title = (pl.col("line") == 1) & ~pl.col("text").str.contains(r"\d")
        return (
            lines.filter(~is_title)
            .with_columns(
                series=pl.when(is_time).then(series).when(is_depth).then(pl.lit("depth")),
                batch=_count(2),
                duration_ns=pl.when(is_time & (duration >= 0)).then(duration),
                depth=pl.when(is_depth).then(_count(3)),
                capacity=pl.when(is_depth).then(_count(1)),
            )
            .with_columns(
                is_valid=_field_count().is_between(4, 5)
                & pl.all_horizontal(pl.col("series", "batch").is_not_null())
                & (
                    pl.col("duration_ns").is_not_null()
                    | pl.all_horizontal(pl.col("depth", "capacity").is_not_null())
                )
            )
        )

    return _read(path, notes, QUEUE_LINES, parse, "type, series or capacity, batch and value")


def read_get_next(path: Path, notes: Notes) -> Batches:
    """Read `minddata_aicpu_N.txt`, in µs, or `minddata_getnext_profiling_N.txt`, in ns."""
    thousandths_per_ns = 1000 if "getnext_profiling" in path.name.lower() else 1

    def instant(position: int) -> pl.Expr:
        thousandths = _field(position).cast(pl.Decimal(38, 3), strict=False).to_physical()
        nanoseconds = (thousandths // thousandths_per_ns).cast(pl.Int64, strict=False)
        is_plain = _field(position).str.contains(r"^[0-9]+(\.[0-9]*)?$")  # not 1.54908E+11
        return pl.when(is_plain).then(nanoseconds)

    def parse(lines: pl.DataFrame) -> pl.DataFrame:
        name = _field(0).str.to_lowercase()
        is_cut_name = pl.lit("getnext").str.starts_with(name) & (_field_count() == 1)
        return (
            lines.filter(name.str.starts_with("getnext") | is_cut_name)
            .with_columns(
                clock_ns=instant(1), wait_ns=instant(2) - instant(1), queue_size=_count(3)
            )
            .with_columns(
                is_valid=pl.col("wait_ns").is_between(0, numerals.MAX_AMOUNT)
                & (
                    (_field_count() == 3)
                    | ((_field_count() == 4) & pl.col("queue_size").is_not_null())
                )
            )
        )

    return _read(path, notes, GET_NEXT_WAITS, parse, "name, start, a later end and queue size")


def _field(position: int) -> pl.Expr:
    return pl.col("fields").list.get(position, null_on_oob=True)


def _field_count() -> pl.Expr:
    return pl.col("fields").list.len()


def _count(position: int) -> pl.Expr:
    number = numerals.parse(_field(position), Kind.INTEGER, 1)
    return pl.when(number >= 0).then(number)


def _read(
    path: Path,
    notes: Notes,
    table: Table,
    parse: Callable[[pl.DataFrame], pl.DataFrame],
    expected: str,
) -> Batches:
    """Yield the lines that `parse` marks `is_valid`, and report the others that it returns."""
    faults = LineFaults()
    usual_field_count = 0
    for first_line, block in line_blocks(path):
        lines = parse(_split(block, first_line)).with_columns(pl.col("is_valid").fill_null(False))
        if lines.height and not block.endswith("\n"):
            if len(lines["fields"][0]) < usual_field_count or not lines["is_valid"][0]:
                faults.add(CUT_OFF, [first_line], quoted(block))
                continue
            cause = "has no line end; if the file was cut off there, its last number is incomplete"
            notes.doubt(path, f"line {first_line} {cause}")
        good, bad = lines.filter("is_valid"), lines.filter(~pl.col("is_valid"))
        if bad.height:
            cause = f"expected {expected}; skipped"
            faults.add(cause, bad["line"].to_list(), quoted(bad["text"][0]))
        if good.height:
            usual_field_count = len(good["fields"][-1])
        yield from batches_of(table, good)
    if not usual_field_count:
        if messages := faults.messages():
            raise SourceError(path, f"has no usable line: {messages[0]}")
        notes.doubt(path, f"has no line of {expected}")
    faults.report(path, notes)


def _split(block: str, first_line: int) -> pl.DataFrame:
    """Split at white space or semicolons, or at commas in a line that has neither."""
    text = pl.col("text").str.strip_chars(" \t\ufeff,;").str.replace_all('"', "", literal=True)
    spaced = (
        pl.when(text.str.contains(r"[\s;]") & ~text.str.contains(r",\s"))
        .then(text.str.replace_all(",", ".", literal=True))
        .otherwise(text.str.replace_all(",", " ", literal=True))
    )
    return (
        pl.DataFrame({"text": block.split("\n")})
        .with_row_index("line", first_line)
        .with_columns(fields=spaced.str.extract_all(r"[^\s;]+"))
        .filter(_field_count() > 0)
    )
