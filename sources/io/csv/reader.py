"""Stream a CSV file as typed columns, one block of lines at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeAlias

from rankhouse.sources.io.csv import numerals
from rankhouse.sources.io.csv.cells import LINE, cell, split_block
from rankhouse.sources.io.csv.layout import Field, Header, Kind, Layout, Need, Place, find_header
from rankhouse.sources.io.csv.records import record_blocks
from rankhouse.sources.io.decoding import line_blocks
from rankhouse.sources.io.errors import Notes, SourceError
from rankhouse.sources.io.faults import CUT_OFF, LineFaults, quoted
from rankhouse.sources.io.lazy_polars import pl
from rankhouse.sources.io.missing import MISSING_TEXT

ROW = "row"
OtherColumns: TypeAlias = Callable[[Path, Header], Mapping[str, tuple[int, bool]]]
"""Chooses unknown columns to read as reals. Returns, by name, (position, surely holds numbers)."""

_TOTAL_LABEL = r"(?i)^\s*((grand |sub)?totals?|合计|总计|汇总):?\s*$"


class Rows(NamedTuple):
    """Consecutive rows of one file."""

    path: Path
    header: Header
    frame: pl.DataFrame
    """Every field of the layout, NULL if the file lacks it, then ROW, then the `others`."""
    others: Sequence[str]


def read_csv(
    paths: Sequence[Path], layout: Layout, notes: Notes, others: OtherColumns | None = None
) -> Iterator[Rows]:
    """Read the slices of one export. ROW counts their usable rows, from 0."""
    next_row = 0
    for path in paths:
        blocks = record_blocks(path) if layout.has_line_breaks else line_blocks(path)
        _, head = next(blocks, (1, ""))
        if not head.strip():
            raise SourceError(path, "is empty")
        header = find_header(path, head, layout)
        reader = _Reader(path, layout, header, others(path, header) if others else {}, notes)
        *above, body = head.split("\n", header.line)
        if len(above) < header.line:
            notes.loss(path, "is cut off in or right after its header")
            continue
        for first_line, block in chain([(header.line + 1, body)], blocks):
            if block and (rows := reader.read(block, first_line, next_row + reader.row_count)):
                yield rows
        reader.finish()
        next_row += reader.row_count


class _Reader:
    """Reads one file block by block, and remembers its number style and its faults."""

    def __init__(
        self,
        path: Path,
        layout: Layout,
        header: Header,
        others: Mapping[str, tuple[int, bool]],
        notes: Notes,
    ) -> None:
        self.row_count = 0
        self._path = path
        self._header = header
        self._notes = notes
        self._faults = LineFaults()
        self._style: numerals.NumberStyle | None = None
        self._others = list(others)
        self._maybe_text = {name for name, (_, is_sure) in others.items() if not is_sure}
        self._fields = {**layout.fields, **dict.fromkeys(others, Field(Kind.REAL, ()))}
        self._places = {
            **header.places,
            **{name: Place(position, 1) for name, (position, _) in others.items()},
        }
        self._numeric = [name for name in self._places if self._fields[name].kind is not Kind.TEXT]
        self._instants = [name for name in self._places if self._fields[name].kind is Kind.INSTANT]
        self._has_instants = self._has_fine_instants = False

    def read(self, block: str, first_line: int, first_row: int) -> Rows | None:
        cells = split_block(block, first_line, self._header, self._faults)
        cells = self._without_totals(cells)
        if cells.height and not block.endswith("\n"):
            cells = self._without_cut_value(cells)
        if cells.is_empty():
            return None
        self._check_precision(cells)
        texts = cells.select(
            LINE,
            *(cell(at.position).str.strip_chars().alias(name) for name, at in self._places.items()),
        )
        frame, texts = self._complete_rows(self._typed(texts), texts)
        self._note_unreadable(frame, texts)
        rows = pl.int_range(first_row, first_row + frame.height, dtype=pl.Int64)
        frame = self._without_negative_durations(frame).drop(LINE).with_columns(rows.alias(ROW))
        self.row_count += frame.height
        others = [name for name in self._others if name not in self._maybe_text]
        return Rows(self._path, self._header, frame, others) if frame.height else None

    def finish(self) -> None:
        if not self.row_count and (messages := self._faults.messages()):
            raise SourceError(self._path, f"has no usable row: {messages[0]}")
        self._faults.report(self._path, self._notes)
        if self._has_instants and not self._has_fine_instants:
            self._notes.doubt(self._path, "its timestamps were rounded, by up to 1 µs")

    def _title(self, name: str) -> str:
        return self._header.titles[self._places[name].position]

    def _without_totals(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Leave out a row of sums that someone added: a label, and no other text."""
        is_total = pl.all_horizontal(
            cell(0).str.contains(_TOTAL_LABEL),
            *(
                cell(at.position).str.strip_chars() == ""
                for name, at in self._places.items()
                if at.position and name not in self._numeric
            ),
        )
        totals = cells.select(is_total).to_series()
        if not totals.any():
            return cells
        self._notes.doubt(self._path, "a row of totals was left out")
        return cells.filter(~totals)

    def _without_cut_value(self, last_row: pl.DataFrame) -> pl.DataFrame:
        """Drop, or warn of, a last line that has all its cells but no line end."""
        position = len(self._header.titles) - 1
        name = next((name for name, at in self._places.items() if at.position == position), None)
        value, line = last_row[str(position)][0], last_row[LINE][0]
        if name is None or name in self._maybe_text or value == "N/A" or value.endswith("\t"):
            return last_row
        if name in self._instants and value[-4:-3] not in (".", ","):
            self._faults.add(CUT_OFF, [line])
            return last_row.clear()
        self._notes.doubt(
            self._path,
            f"line {line} has no line end; if the file was cut off there, its "
            f"{self._title(name)} of {quoted(value)} is incomplete and later rows are missing",
        )
        return last_row

    def _check_precision(self, cells: pl.DataFrame) -> None:
        for name in self._instants:
            column = cells[str(self._places[name].position)]
            at = numerals.first_rounded_instant(column)
            # A last line with no line end is a block of its own. If earlier rows were exact, it
            # was cut off, not rounded.
            if at is not None and (len(column) > 1 or not self._has_fine_instants):
                raise SourceError(
                    self._path,
                    f"line {cells[LINE][at]}: {self._title(name)} is {quoted(column[at])}, which "
                    "a spreadsheet has rounded. Use the file as the profiler wrote it",
                )
            if not self._has_fine_instants:
                self._has_instants |= column.str.contains(r"\d").any()
                self._has_fine_instants = column.str.contains(r"[.,]\d\d|\t").any()

    def _typed(self, texts: pl.DataFrame) -> pl.DataFrame:
        """Read numbers as the profiler writes them, until some turn out to be in another style."""
        if self._style is None:
            frame = texts.select(LINE, *map(self._column, self._fields))
            unreadable = self._unreadable(frame, texts).items()
            if not any(
                numerals.has_styled_number(texts[name].filter(at)) for name, at in unreadable
            ):
                return frame
            self._style = numerals.NumberStyle()
        skipped = {*self._instants, *self._maybe_text}
        amounts = [texts[name] for name in self._numeric if name not in skipped]
        self._style.learn(self._path, amounts, [texts[name] for name in self._instants])
        return texts.select(LINE, *map(self._column, self._fields))

    def _column(self, name: str) -> pl.Expr:
        kind, text = self._fields[name].kind, pl.col(name)
        if name not in self._places:
            return pl.lit(
                None, {Kind.TEXT: pl.String, Kind.REAL: pl.Float64}.get(kind, pl.Int64)
            ).alias(name)
        if kind is Kind.TEXT:
            return pl.when(~text.is_in(MISSING_TEXT)).then(text).alias(name)
        if self._style:
            text = self._style.to_plain(text, kind)
        return numerals.parse(text, kind, self._places[name].factor).alias(name)

    def _unreadable(self, frame: pl.DataFrame, texts: pl.DataFrame) -> dict[str, pl.Series]:
        """Mark the cells that failed to give a number, in the columns that have any."""
        failures = {
            name: frame[name].is_null() for name in self._numeric if frame[name].has_nulls()
        }
        found = texts.select(
            self._is_expected(name, pl.col(name).filter(failed)).any().alias(name)
            for name, failed in failures.items()
        )
        return {
            name: failed & texts.select(self._is_expected(name, pl.col(name))).to_series()
            for name, failed in failures.items()
            if found[name].item()
        }

    def _is_expected(self, name: str, text: pl.Expr) -> pl.Expr:
        """Whether the cell should hold a number. N/A is allowed, except in a required duration."""
        wanted = self._fields[name]
        if wanted.kind is Kind.DURATION and wanted.need is Need.COLUMN:
            return text.is_not_null()
        return numerals.is_present(text)

    def _note_unreadable(self, frame: pl.DataFrame, texts: pl.DataFrame) -> None:
        """Report text among numbers. An unknown column that holds mostly text is ignored."""
        unreadable = self._unreadable(frame, texts)
        for name in list(self._maybe_text):
            if frame[name].count() > (unreadable[name].sum() if name in unreadable else 0):
                self._maybe_text.remove(name)
        lines: set[int] = set()
        example = ""
        for name, mask in unreadable.items():
            if name not in self._maybe_text:
                lines.update(texts[LINE].filter(mask))
                found = quoted(texts[name].filter(mask)[0])
                example = example or f"{found} under {self._title(name)}"
        self._faults.add("no usable number where one belongs; read as NULL", sorted(lines), example)

    def _complete_rows(
        self, frame: pl.DataFrame, texts: pl.DataFrame
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Drop the rows that lack a required value."""
        for name in self._places:
            if self._fields[name].need is Need.VALUE and frame[name].has_nulls():
                is_missing = frame[name].is_null()
                lost = texts.filter(is_missing)
                cause = f"no usable {self._title(name)}; skipped"
                self._faults.add(cause, lost[LINE].to_list(), quoted(lost[name][0]))
                frame, texts = frame.filter(~is_missing), texts.filter(~is_missing)
        return frame, texts

    def _without_negative_durations(self, frame: pl.DataFrame) -> pl.DataFrame:
        for name in self._places:
            if self._fields[name].kind is Kind.DURATION and (negative := frame[name] < 0).any():
                lines = frame[LINE].filter(negative).to_list()
                self._faults.add(f"{self._title(name)} is negative; read as NULL", lines)
                frame = frame.with_columns(pl.when(~negative).then(name).alias(name))
        return frame
