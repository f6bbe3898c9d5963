"""Read the loosely typed values of info files and metadata. What is unusable becomes None."""

import re
from collections.abc import Mapping
from typing import Any

from rankhouse.sources.io.missing import MISSING_TEXT


def member(content: Mapping[str, Any], *keys: str) -> Mapping[str, Any]:
    for key in keys:
        inner = content.get(key)
        content = inner if isinstance(inner, dict) else {}
    return content


def as_number(value: object) -> int | None:
    """Read a count that is written as a number or as text. A negative one means none."""
    digits = re.fullmatch(r"\s*([0-9]{1,19})(\.\d*)?\s*", str(value))
    return int(digits[1]) if digits and int(digits[1]) < 2**62 else None


def as_text(value: object) -> str | None:
    if value is None or isinstance(value, dict | list) or value in MISSING_TEXT:
        return None
    return str(value).encode(errors="replace").decode()


def as_flag(value: object) -> bool | None:
    return value if isinstance(value, bool) else None
