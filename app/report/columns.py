"""Leave out the columns of a table that are blank in every row, and say why they are."""

from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

_WHY_BLANK = {
    "host": "The captures do not name their hosts.",
    "device": "The captures do not name their devices.",
    "share spent waiting": "Waits are unknown, since no op was matched with another rank's.",
    "covering event": "No recorded event covers these gaps.",
    "module": "Modules need with_stack=True.",
    "step MFU": "MFU needs an NPU's kernels with their shapes (profiler level 1).",
}


class Filled(NamedTuple):
    headings: list[str]
    rows: list[Markup]
    reasons: list[str]


def without_blank_columns(headings: Sequence[str], rows: Sequence[Markup]) -> Filled:
    """Each row is its cells as HTML. Their text is escaped, so only a cell's end is a </td>."""
    cells = [[Markup(cell + "</td>") for cell in str(row).split("</td>")[:-1]] for row in rows]
    kept = [i for i in range(len(headings)) if not rows or any(r[i].striptags() for r in cells)]
    blank = [heading.lstrip(">") for i, heading in enumerate(headings) if i not in kept]
    return Filled(
        [headings[i] for i in kept],
        [Markup().join(row[i] for i in kept) for row in cells],
        [_WHY_BLANK[heading] for heading in blank if heading in _WHY_BLANK],
    )
