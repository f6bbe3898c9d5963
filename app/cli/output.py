"""Results go to standard output; progress and messages to standard error."""

import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from rankhouse.flows.result import Progress
from rankhouse.flows.wording import as_ranges
from rankhouse.formatting import plain

_GAP = "   "
_MOST_WRAPPED_ROWS = 500


def say(message: str) -> None:
    sys.stdout.flush()  # keeps the order where both streams go to one log
    print(plain(message), file=sys.stderr)


def warehouse_flag(warehouse: str | None) -> str:
    """Repeat the user's own -w in a command that we suggest."""
    return f" -w {shlex.quote(warehouse)}" if warehouse else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], title: str = "") -> None:
    from rich.cells import cell_len

    rows = list(rows)
    is_number = [any(isinstance(row[i], int | float) for row in rows) for i in range(len(header))]
    cells = [list(header), *(list(map(_as_text, row)) for row in rows)]
    lengths = [[len(cell) if cell.isascii() else cell_len(cell) for cell in row] for row in cells]
    widths = list(map(max, zip(*lengths, strict=True)))
    total = sum(widths) + len(_GAP) * (len(widths) - 1)
    is_too_wide = sys.stdout.isatty() and total > shutil.get_terminal_size().columns
    if is_too_wide and len(rows) <= _MOST_WRAPPED_ROWS:
        lines = _wrapped(cells, is_number)
    else:  # Rich takes a millisecond a row, which is too slow for 10,000 jobs
        lines = [
            _GAP.join(
                " " * (width - length) + cell if right else cell + " " * (width - length)
                for cell, length, width, right in zip(row, own, widths, is_number, strict=True)
            )
            for row, own in zip(cells, lengths, strict=True)
        ]
        lines.insert(1, "─" * total)
    print(*([f"\n{plain(title)}"] if title else []), *map(str.rstrip, lines), sep="\n")


def _as_text(cell: object) -> str:
    text = as_ranges(cell) if isinstance(cell, list) else "" if cell is None else plain(cell)
    return text.replace("\n", " ").replace("\t", " ")


def _wrapped(cells: Sequence[Sequence[str]], is_number: Sequence[bool]) -> list[str]:
    """Draw a table that is too wide for the terminal. Its first row is the header."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, right in zip(cells[0], is_number, strict=True):
        table.add_column(name, justify="right" if right else "left", overflow="fold")
    for row in cells[1:]:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False)
    with console.capture() as drawn:
        console.print(table)
    return drawn.get().splitlines()


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Draw a bar for each phase on a terminal. In a log, write a line when a phase begins."""
    phases: dict[str, Any] = {}
    bars: Any = None

    def show(phase: str, done: int, total: int) -> None:
        nonlocal bars
        if not sys.stderr.isatty():
            if phase not in phases:
                phases[phase] = None
                say(f"{phase} ({total})" if total > 1 else phase)
            return
        bars = bars or stack.enter_context(_new_bars())
        if phase not in phases:
            phases[phase] = bars.add_task(phase)
        bars.update(phases[phase], completed=done, total=total)

    with ExitStack() as stack:
        yield show


def _new_bars() -> Any:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        refresh_per_second=4,
    )
