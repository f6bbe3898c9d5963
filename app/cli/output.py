"""Results go to standard output; progress and messages to standard error."""

import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from rankhouse.flows.result import Progress
from rankhouse.flows.wording import as_ranges

# Names come from other people's files, and must not be able to steer the terminal.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_UNLIMITED_WIDTH = 100_000


def plain(value: object) -> str:
    return _CONTROL_CHARACTERS.sub("\ufffd", str(value))


def say(message: str) -> None:
    sys.stdout.flush()  # keeps the order where both streams go to one log
    print(plain(message), file=sys.stderr)


def warehouse_flag(warehouse: str | None) -> str:
    """Repeat the user's own -w in a command that we suggest."""
    return f" -w {shlex.quote(warehouse)}" if warehouse else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], title: str = "") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        is_number = any(isinstance(row[index], int | float) for row in rows)
        table.add_column(name, justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        cells = (as_ranges(cell) if isinstance(cell, list) else cell for cell in row)
        table.add_row(*("" if cell is None else plain(cell) for cell in cells))
    width = None if sys.stdout.isatty() else _UNLIMITED_WIDTH
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    with console.capture() as drawn:
        console.print(table)
    lines = [line.rstrip() for line in drawn.get().splitlines()]
    print(*([f"\n{plain(title)}"] if title else []), *lines, sep="\n")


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
