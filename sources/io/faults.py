"""Faults that repeat from line to line, gathered into one note each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rankhouse.sources.io.errors import Notes

CUT_OFF = "cut off, as by an unfinished copy; skipped"
_LINES_SHOWN = 5
_CHARACTERS_SHOWN = 60


def quoted(found: str) -> str:
    """Show text from a file in a message."""
    return repr(found if len(found) <= _CHARACTERS_SHOWN else f"{found[:_CHARACTERS_SHOWN]}...")


@dataclass
class _Tally:
    example: str
    count: int = 0
    lines: list[int] = field(default_factory=list)


class LineFaults:
    """The lines of one file that lost data, by cause."""

    def __init__(self) -> None:
        self._tallies: dict[str, _Tally] = {}

    def add(self, cause: str, lines: Sequence[int], example: str = "") -> None:
        if lines:
            tally = self._tallies.setdefault(cause, _Tally(example))
            tally.count += len(lines)
            tally.lines += lines[: _LINES_SHOWN - len(tally.lines)]

    def messages(self) -> list[str]:
        messages = []
        for cause, tally in self._tallies.items():
            place = f"{'line' if tally.count == 1 else 'lines'} {', '.join(map(str, tally.lines))}"
            if unlisted := tally.count - len(tally.lines):
                place += f" and {unlisted:,} more"
            example = f" (found {tally.example})" if tally.example else ""
            messages.append(f"{place}: {cause}{example}")
        return messages

    def report(self, path: Path, notes: Notes) -> None:
        for message in self.messages():
            notes.loss(path, message)
