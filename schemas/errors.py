"""How trouble is reported: an exception when work stops, a row of `problems` when it goes on.

This is in `schemas` because that is the one folder which all the others may import.
"""

import errno
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_MOST_LISTED = 40


class RankhouseError(Exception):
    """A failure that the user can put right. The message says what and how."""


@dataclass(frozen=True)
class Problem:
    """Something that was skipped (an error) or doubted (a warning)."""

    path: str
    severity: Literal["error", "warning"]
    message: str
    is_loss: bool = False  # of a warning: rows or values are missing


def unknown(what: str, existing: Iterable[object]) -> RankhouseError:
    names = list(map(str, existing))
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    listed = ", ".join(names[:_MOST_LISTED]) or "none"
    return RankhouseError(f"there is no {what}. Those that exist: {listed}{more}")
