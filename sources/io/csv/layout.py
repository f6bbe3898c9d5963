"""What a reader expects of a CSV, and how that is found in a header however it is spelled."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from rankhouse.sources.io import limits
from rankhouse.sources.io.errors import LimitError, SourceError
from rankhouse.sources.io.faults import quoted

HEADER_SEARCH_LINES = 100
_DELIMITERS = ",;\t|"
_TIME_UNITS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
_SIZE_UNITS = {"b": 1, "kb": 2**10, "mb": 2**20, "gb": 2**30}
_UNITS = {"": 1, **_TIME_UNITS, **_SIZE_UNITS}


class Kind(Enum):
    TEXT = auto()
    INTEGER = auto()
    REAL = auto()
    INSTANT = auto()  # µs since the epoch, read as exact ns
    DURATION = auto()  # read as ns; never negative
    TIME_DIFFERENCE = auto()  # read as ns
    SIZE = auto()  # read as bytes


_UNITS_OF_KIND: Mapping[Kind, Sequence[str]] = {
    Kind.INSTANT: ("us",),
    Kind.DURATION: tuple(_TIME_UNITS),
    Kind.TIME_DIFFERENCE: tuple(_TIME_UNITS),
    Kind.SIZE: tuple(_SIZE_UNITS),
}


class Need(Enum):
    NOTHING = auto()
    COLUMN = auto()  # a file without the column is refused
    VALUE = auto()  # and a row without a value is dropped


@dataclass(frozen=True)
class Field:
    """One column. Its titles come without their unit, the preferred one first."""

    kind: Kind
    titles: tuple[str, ...]
    need: Need = Need.NOTHING
    implied_unit: str = ""


@dataclass(frozen=True)
class Layout:
    name: str
    fields: Mapping[str, Field]
    lookalikes: Mapping[str, str] = field(default_factory=dict)
    """Titles that only another tool's file of the same name has, each with its error message."""
    has_line_breaks: bool = False
    """Whether quoted cells run over several lines. They are read without the breaks."""

    @cached_property
    def spellings(self) -> Mapping[str, tuple[str, int, str]]:
        """The field, the title's place among that field's, and the unit, by `title_key`."""
        return {
            title_key(title) + unit: (name, preference, unit or wanted.implied_unit)
            for name, wanted in self.fields.items()
            for preference, title in enumerate(wanted.titles)
            for unit in (_UNITS if wanted.kind in _UNITS_OF_KIND else ("",))
        }


class Place(NamedTuple):
    """Where a file has a field, and what turns its unit into ours."""

    position: int
    factor: int


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    titles: Sequence[str]
    cell_count: int  # counts also the cells without a title at the end of the line
    places: Mapping[str, Place]
    others: Sequence[int]  # positions of the columns that the layout does not know


def title_key(title: str) -> str:
    """Reduce a title to what survives changes of case, spacing and punctuation."""
    return re.sub(r"[\W_]", "", title.casefold().replace("\N{GREEK SMALL LETTER MU}", "u"))


def find_header(path: Path, block: str, layout: Layout) -> Header:
    """Find the header: the line and delimiter that give the most known titles."""
    needed = {name for name, wanted in layout.fields.items() if wanted.need is not Need.NOTHING}
    lines = enumerate(block.split("\n", HEADER_SEARCH_LINES)[:HEADER_SEARCH_LINES], start=1)
    best: tuple[int, str, list[str]] = (0, "", [])
    best_names: set[str] = set()
    for number, line in lines:
        for delimiter in _DELIMITERS:
            titles = _split(path, line, delimiter)
            known = filter(None, (layout.spellings.get(title_key(title)) for title in titles))
            if len(names := {name for name, _, _ in known}) > len(best_names):
                best, best_names = (number, delimiter, titles), names
        if best_names and needed <= best_names:
            break
    number, delimiter, titles = best
    for title in titles:
        if cause := layout.lookalikes.get(title):
            raise SourceError(path, cause)
    if not best_names:
        first = quoted(block.lstrip().partition("\n")[0])
        raise SourceError(path, f"has no header of {layout.name}; it starts with {first}")
    if missing := [" or ".join(layout.fields[name].titles) for name in sorted(needed - best_names)]:
        cause = f"the header on line {number} lacks a column of {layout.name}: {'; '.join(missing)}"
        raise SourceError(path, cause)
    cell_count = len(titles)
    while not titles[-1]:
        titles.pop()
    others = [at for at, title in enumerate(titles) if title_key(title) not in layout.spellings]
    return Header(number, delimiter, titles, cell_count, _places(path, titles, layout), others)


def _split(path: Path, line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []  # no header is malformed in this way
    if len(cells) > limits.CSV_COLUMNS:
        raise LimitError(path, f"has {len(cells):,} columns; the limit is {limits.CSV_COLUMNS:,}")
    return [cell.strip() for cell in cells]


def _places(path: Path, titles: Sequence[str], layout: Layout) -> dict[str, Place]:
    candidates: dict[str, list[tuple[int, int, str]]] = {}
    for position, title in enumerate(titles):
        if spelling := layout.spellings.get(title_key(title)):
            name, preference, unit = spelling
            candidates.setdefault(name, []).append((preference, position, unit))
    places = {}
    for name, found in candidates.items():
        (preference, position, unit), *rivals = sorted(found)
        title = quoted(titles[position])
        if rivals and rivals[0][0] == preference:
            raise SourceError(path, f"has the column {title} twice; delete one of them")
        if unit not in (units := _UNITS_OF_KIND.get(layout.fields[name].kind, ("",))):
            raise SourceError(path, f"the column {title} must name its unit: {' or '.join(units)}")
        places[name] = Place(position, _UNITS[unit])
    return places
