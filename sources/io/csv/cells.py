"""Split the lines of a CSV into columns of text."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.csv

from rankhouse.sources.io import limits
from rankhouse.sources.io.csv.layout import Header, title_key
from rankhouse.sources.io.faults import CUT_OFF, LineFaults, quoted
from rankhouse.sources.io.lazy_polars import pl

LINE = "line"
_LINES_PER_RECORD = 50  # a spreadsheet writes a cell with line breaks over several lines
_TAB_AFTER_TIMESTAMP = re.compile(r"(\d{13}(?:[.,]\d{1,9})?)\t(?=\t|$)")


def cell(position: int) -> pl.Expr:
    return pl.col(str(position))


def split_block(block: str, first_line: int, header: Header, faults: LineFaults) -> pl.DataFrame:
    """Return a row per record: its LINE, and a column per title that `cell` selects.

    Empty rows and repeats of the header are left out.
    """
    names = [str(position) for position in range(len(header.titles))]
    cells = _split_regular(block, first_line, header.delimiter, names)
    if cells is None:
        cells = _split_irregular(block, first_line, header, names, faults)
    position = next(iter(header.places.values())).position
    key = cell(position).str.to_lowercase().str.replace_all(r"[\W_]", "")
    repeats = key.is_in(["", title_key(header.titles[position])])
    suspects = cells.filter(repeats)
    if suspects.is_empty():
        return cells
    is_empty = pl.all_horizontal(pl.exclude(LINE).str.strip_chars() == "")
    is_header = pl.all_horizontal(
        cell(place.position).str.strip_chars(" \t\ufeff") == header.titles[place.position]
        for place in header.places.values()
    )
    return cells.join(suspects.filter(is_empty | is_header), LINE, "anti", maintain_order="left")


def _split_regular(
    block: str, first_line: int, delimiter: str, names: list[str]
) -> pl.DataFrame | None:
    """Split a block in which each line is one whole record or empty. Return None for any other."""
    if not block.endswith("\n") or f'{delimiter} "' in block:
        return None
    data = block.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data)),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    lines = pl.int_range(first_line, first_line + data.count(b"\n"), dtype=pl.Int64, eager=True)
    if table.num_rows < len(lines):
        lines = lines.filter(pl.Series([block[:-1]]).str.split("\n")[0] != "")
    if table.num_rows != len(lines):
        return None
    return pl.DataFrame(table).with_columns(lines.alias(LINE))


def _split_irregular(
    block: str, first_line: int, header: Header, names: list[str], faults: LineFaults
) -> pl.DataFrame:
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    lines = block.split("\n")
    width = len(names)
    rows: list[list[str | int]] = []
    at = 0
    while at < len(lines):
        line, number, used = lines[at], first_line + at, 1
        if line.strip(f' \t"{header.delimiter}'):
            record, used = _record(lines[at : at + _LINES_PER_RECORD], header)
            if record:
                rows.append([*record, number])
            elif block.endswith("\n"):
                cause = f"not the {width} cells that the header has; skipped"
                faults.add(cause, [number], quoted(line))
            else:
                faults.add(CUT_OFF, [number])
        at += used
    schema = pl.Schema({**dict.fromkeys(names, pl.String()), LINE: pl.Int64()})
    return pl.DataFrame(rows, schema, orient="row")


def _record(lines: Sequence[str], header: Header) -> tuple[list[str] | None, int]:
    """Return the record that starts on the first line, if it fits, and how many lines it takes."""
    width = len(header.titles)
    attempts = [lines]
    if header.delimiter == "\t" and lines[0].count("\t") >= width:
        # Commas were replaced by tabs, and the tab that ends each timestamp was left unquoted.
        attempts.insert(0, [_TAB_AFTER_TIMESTAMP.sub(r"\1", lines[0])])
    for attempt in attempts:
        reader = csv.reader(
            (f"{line}\n" for line in attempt),
            delimiter=header.delimiter,
            skipinitialspace=True,
            strict=True,
        )
        try:
            record = next(reader)
        except csv.Error:
            continue
        has_surplus = "".join(record[width:]).strip() and len(record) != header.cell_count
        if len(record) < width or has_surplus:
            continue
        # A known column never has a line break, unless a stray quote has swallowed whole rows.
        if not any("\n" in record[place.position] for place in header.places.values()):
            return record[:width], reader.line_num
    return None, 1
