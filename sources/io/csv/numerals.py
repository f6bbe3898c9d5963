"""Parse columns of numbers, as spreadsheets of any locale write them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rankhouse.sources.io.csv.layout import Kind
from rankhouse.sources.io.errors import SourceError
from rankhouse.sources.io.faults import quoted
from rankhouse.sources.io.lazy_polars import pl
from rankhouse.sources.io.missing import MISSING_NUMBER

# Far above any real value, and low enough that a start plus a duration stays within 64 bits.
MAX_INSTANT_NS = 2**62
MAX_AMOUNT = 2**56

_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_MARKS = ((".", ","), (",", "."))  # each with the other
_SHORT_EXPONENT_FORM = r"^\d([.,]\d{0,15})?[eE]\+?\d+$"
_FIFTEEN_DIGITS = r"^\d(\D?\d{3}){4}\D?\d\d0([.,]0*)?$"


def is_present(text: pl.Expr) -> pl.Expr:
    return ~text.is_in(MISSING_NUMBER)


def has_styled_number(texts: pl.Series) -> bool:
    """Whether any of these could be a number with a decimal comma, grouping or padding."""
    return texts.str.contains(rf"^-?\d[\d.,{_SPACES}]*([eE][-+]?\d+)?$").any()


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


@dataclass
class NumberStyle:
    """What points and commas mean in one file, as shown by its unambiguous numbers.

    Both can mark decimals: a spreadsheet rewrites some columns and keeps others as text.
    """

    decimal_marks: set[str] = field(default_factory=set)
    group_marks: set[str] = field(default_factory=set)

    def learn(
        self, path: Path, amounts: Sequence[pl.Series], instants: Sequence[pl.Series]
    ) -> None:
        texts = pl.concat([pl.Series(dtype=pl.String), *amounts])
        is_unclear = texts.str.contains(_ambiguous(".,"))
        clear = texts.filter(~is_unclear)
        for mark, other in _MARKS:
            if clear.str.contains(_grouped(mark, other)).any():
                self.group_marks.add(mark)
            if clear.str.contains(rf"^-?[\d{_SPACES}{other}]*\d[{mark}]\d+([eE][-+]?\d+)?$").any():
                self.decimal_marks.add(mark)
        if self.decimal_marks or self.group_marks:
            return
        if any(column.str.contains(r"\d,\d+$").any() for column in instants):
            self.decimal_marks.add(",")
        elif len(unclear := texts.filter(texts.str.contains(_ambiguous(",")))):
            raise SourceError(
                path,
                f"nothing shows whether the comma in {quoted(unclear[0])} marks decimals or "
                "thousands; save the file with decimal points",
            )

    def to_plain(self, text: pl.Expr, kind: Kind) -> pl.Expr:
        """Rewrite numbers for `parse`. One that is still ambiguous becomes NULL."""
        decimal_marks = self.decimal_marks or {"."} - self.group_marks
        cases = {_grouped(_SPACES, ".,"): text.str.replace_all(f"[{_SPACES}]", "")}
        for mark, other in _MARKS:
            without_mark = text.str.replace_all(mark, "", literal=True)
            if (mark in decimal_marks) == (mark in self.group_marks):
                reading = pl.lit(None, pl.String)
            else:
                reading = text if mark in decimal_marks else without_mark
            cases |= {_ambiguous(mark): reading, _grouped(mark, other): without_mark}
        plain = text
        for pattern, rewritten in reversed(cases.items()):  # the first that matches wins
            plain = pl.when(text.str.contains(pattern)).then(rewritten).otherwise(plain)
        number = plain.str.replace(",", ".", literal=True)
        return number.str.replace(r"\.0+$", "") if kind is Kind.INTEGER else number


def _ambiguous(marks: str) -> str:
    """Match a number such as 1,234, which could mean 1234 or 1.234."""
    return rf"^-?[1-9]\d{{0,2}}[{marks}]\d{{3}}$"


def _grouped(separators: str, decimal_marks: str) -> str:
    return rf"^-?[1-9]\d{{0,2}}([{separators}]\d{{3}})+([{decimal_marks}]\d+)?$"


def first_rounded_instant(cells: pl.Series) -> int | None:
    """Find a timestamp that went through a spreadsheet, which keeps 15 of its 19 digits."""
    # The profiler ends each timestamp with a tab; one that still has it was kept as text.
    has_tab = cells.str.ends_with("\t")
    if has_tab.all():
        return None
    texts = cells.str.strip_chars()
    rounded = texts.str.contains(_SHORT_EXPONENT_FORM)
    cut = texts.str.contains(_FIFTEEN_DIGITS) & ~has_tab
    # One true timestamp in 10,000 looks cut too. So it counts only if all do, or others have a tab.
    if has_tab.any() or cut.sum() == texts.str.contains(r"^\d").sum():
        rounded |= cut
    return int(rounded.arg_true()[0]) if rounded.any() else None
