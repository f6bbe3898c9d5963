"""Columns of text to numbers, in the ways that spreadsheets of any locale write them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from rankhouse.sources.errors import SourceError
from rankhouse.sources.text.faults import quoted
from rankhouse.sources.text.layout import Kind

# Far above any real value, and low enough that a start plus a duration stays within 64 bits.
MAX_INSTANT_NS = 2**62
MAX_AMOUNT = 2**56

_MISSING = ["", "N/A", "n/a", "#N/A", "NA", "NaN", "nan", "NULL", "null", "None"]
_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_EITHER_WAY = r"^-?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 is a thousand, or just over one
_SHORT_EXPONENT_FORM = r"^\d([.,]\d{0,15})?[eE]\+?\d+$"
_FIFTEEN_DIGITS = r"^\d(\D?\d{3}){4}\D?\d\d0([.,]0*)?$"


def is_present(text: pl.Expr) -> pl.Expr:
    return ~text.is_in(_MISSING)


def parse(text: pl.Expr, kind: Kind, factor: int) -> pl.Expr:
    """Read numbers that have a decimal point and no grouping; anything else becomes NULL."""
    if kind is Kind.INTEGER:
        return text.str.strip_suffix(".0").cast(pl.Int64, strict=False)
    if kind is Kind.INSTANT:
        exact = text.cast(pl.Decimal(38, 3), strict=False).to_physical()
        instant = exact.cast(pl.Int64, strict=False)
        return pl.when(instant.is_between(0, MAX_INSTANT_NS)).then(instant)
    value = text.cast(pl.Float64, strict=False) * factor
    value = pl.when(value.abs() < MAX_AMOUNT).then(value)
    return value if kind is Kind.REAL else value.round().cast(pl.Int64)


@dataclass(frozen=True)
class NumberStyle:
    """How one file writes its numbers."""

    decimal_mark: str
    groups_thousands: bool

    def to_plain(self, text: pl.Expr, kind: Kind) -> pl.Expr:
        """Rewrite numbers for `parse`. What does not fit the style is made unreadable."""
        mark, other = self.decimal_mark, _other_mark(self.decimal_mark)
        separator = f"[{_SPACES}{other if self.groups_thousands else ''}]"
        is_grouped = text.str.contains(rf"^-?[1-9]\d{{0,2}}({separator}\d{{3}})+([{mark}]\d*)?$")
        text = pl.when(is_grouped).then(text.str.replace_all(separator, "")).otherwise(text)
        plain = text.str.replace(",", ".", literal=True)
        if kind is Kind.INTEGER:
            plain = plain.str.replace(r"\.0+$", "")
        # A spreadsheet keeps a timestamp as text because of its tab, so its mark may differ.
        is_clear = pl.lit(True) if kind is Kind.INSTANT else ~text.str.contains(_EITHER_WAY)
        return pl.when(is_clear | ~text.str.contains(other, literal=True)).then(plain)


def _other_mark(mark: str) -> str:
    return "," if mark == "." else "."


def detect_style(
    path: Path, amounts: Sequence[pl.Series], instants: Sequence[pl.Series]
) -> NumberStyle:
    """Let the numbers that can be read only one way decide for those that can be read two."""
    for columns in (amounts, instants):
        texts = pl.concat([pl.Series(dtype=pl.String), *columns])
        clear = texts.filter(~texts.str.contains(_EITHER_WAY))
        votes, grouped = {}, {}
        for mark in ".,":
            other = _other_mark(mark)
            group = rf"[{other}]\d{{3}}"
            grouped[mark] = clear.str.contains(rf"^-?\d{{1,3}}({group})+([{mark}]\d+)?$").sum()
            plain = clear.str.contains(rf"^-?[\d{_SPACES}]+[{mark}]\d+([eE][-+]?\d+)?$").sum()
            votes[mark] = int(plain) + int(grouped[mark])
        if votes["."] != votes[","]:
            mark = "." if votes["."] > votes[","] else ","
            return NumberStyle(mark, groups_thousands=bool(grouped[mark]))
    for column in amounts:
        unclear = column.filter(column.str.contains(_EITHER_WAY) & column.str.contains(","))
        if len(unclear):
            raise SourceError(
                path,
                f"nothing shows whether the comma in {quoted(unclear[0])} marks decimals or "
                "thousands; save the file with decimal points",
            )
    return NumberStyle(".", groups_thousands=False)


def first_rounded_instant(cells: pl.Series) -> int | None:
    """Find a timestamp that went through a spreadsheet, which keeps 15 of its 19 digits."""
    # The profiler ends each timestamp with a tab; one that still has it was kept as text.
    has_tab = cells.str.ends_with("\t")
    if has_tab.all():
        return None
    texts = cells.str.strip_chars()
    rounded = texts.str.contains(_SHORT_EXPONENT_FORM)
    cut = texts.str.contains(_FIFTEEN_DIGITS) & ~has_tab
    # A true instant has that form once in 10,000 times, so it takes a second sign.
    if has_tab.any() or cut.sum() == texts.str.contains(r"^\d").sum():
        rounded |= cut
    return int(rounded.arg_true()[0]) if rounded.any() else None
