"""How trouble is reported: an exception when work stops, a row of `problems` when it goes on."""

from dataclasses import dataclass
from typing import Literal


class RankhouseError(Exception):
    """Something the user can put right. The message says what and how."""


@dataclass(frozen=True)
class Problem:
    """Something that was skipped (an error) or doubted (a warning)."""

    path: str
    severity: Literal["error", "warning"]
    message: str
