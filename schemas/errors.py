"""How trouble is reported: an exception when work stops, a row of `problems` when it goes on.

This is in `schemas` because that is the one folder which all the others may import.
"""

import errno
from dataclasses import dataclass
from typing import Literal

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class RankhouseError(Exception):
    """A failure that the user can put right. The message says what and how."""


@dataclass(frozen=True)
class Problem:
    """Something that was skipped (an error) or doubted (a warning)."""

    path: str
    severity: Literal["error", "warning"]
    message: str
