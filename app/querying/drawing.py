"""Draw a query's result as a table, in which no text is cut short."""

import io
import shutil
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from duckdb import DuckDBPyRelation as Relation
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table

from rankhouse.files import write_text
from rankhouse.formatting import plain

_MOST_ROWS = 1000
_UNLIMITED_WIDTH = 1_000_000
_NARROWEST_WRAPPED = 16  # characters, below which wrapped text is hard to read
_BORDER = 3


def draw(result: Relation, output: Path | None, *, is_plan: bool) -> None:
    if sys.stdout.isatty() and not (output or is_plan):
        _wrap(result, shutil.get_terminal_size().columns)
        return
    with redirect_stdout(io.StringIO()) as drawn:
        result.show(max_rows=_MOST_ROWS, max_width=_UNLIMITED_WIDTH, max_col_width=_UNLIMITED_WIDTH)
    if output:
        write_text(output, drawn.getvalue())
    else:
        sys.stdout.write(drawn.getvalue())


def _wrap(result: Relation, width: int) -> None:
    """Wrap the long columns. If that is not enough, give each value a line of its own."""
    names = list(map(plain, result.columns))
    found = result.limit(_MOST_ROWS + 1).select("CAST(COLUMNS(*) AS VARCHAR)").fetchall()
    rows = [["NULL" if cell is None else plain(cell) for cell in row] for row in found[:_MOST_ROWS]]
    lengths = [max(map(cell_len, column)) for column in zip(names, *rows, strict=True)]
    is_number = [_is_number(str(own)) for own in result.types]
    least = [
        length if number else min(length, _NARROWEST_WRAPPED)
        for length, number in zip(lengths, is_number, strict=True)
    ]
    if sum(least) + _BORDER * len(names) < width:
        table = _side_by_side(names, rows, lengths, least, is_number, width)
    else:
        table = _one_below_another(names, rows)
    Console(width=width, markup=False, emoji=False, highlight=False).print(table)
    if len(found) > _MOST_ROWS:
        print(f"These are the first {_MOST_ROWS:,} rows. --format csv gives them all.")


def _is_number(type_name: str) -> bool:
    return type_name.endswith("INT") or type_name.partition("(")[0] in (
        "INTEGER",
        "UINTEGER",
        "FLOAT",
        "DOUBLE",
        "DECIMAL",
    )


def _side_by_side(
    names: Sequence[str],
    rows: Sequence[Sequence[str]],
    lengths: Sequence[int],
    least: Sequence[int],
    is_number: Sequence[bool],
    width: int,
) -> Table:
    def widths(longest: int) -> list[int]:
        return [max(low, min(own, longest)) for own, low in zip(lengths, least, strict=True)]

    room = width - _BORDER * len(names) - 1
    fitting = widths(max(longest for longest in range(width) if sum(widths(longest)) <= room))
    table = Table(box=box.SQUARE, show_lines=fitting != lengths)
    for name, own, right in zip(names, fitting, is_number, strict=True):
        table.add_column(name, width=own, justify="right" if right else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def _one_below_another(names: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    table = Table(box=box.SQUARE, show_header=False)
    table.add_column(overflow="fold")
    table.add_column(overflow="fold")
    for row in rows or [[""] * len(names)]:
        for name, cell in zip(names, row, strict=True):
            table.add_row(name, cell)
        table.add_section()
    return table
