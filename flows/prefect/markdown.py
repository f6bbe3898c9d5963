"""Write users' text into Prefect's artifacts so that it stays text."""

import html
import re

from rankhouse.flows.wording import shortened
from rankhouse.sources.io.decoding import printable

# An underscore inside a word is no markup, and most names have one.
_MARKUP = re.compile(r"[\\`*\[\]|~#$]|(?<![^\W_])_|_(?![^\W_])")


def as_text(value: object) -> str:
    """Write a value so that Markdown shows it as it is, on one line."""
    line = _one_line("" if value is None else str(value))
    return html.escape(_MARKUP.sub(r"\\\g<0>", line), quote=False)


def _one_line(text: str) -> str:
    return shortened(" ".join(printable(text).splitlines()))


def as_cell(text: str) -> str:
    """Write a table's cell. One of Prefect's two UIs reads it as Markdown, so markup is quoted."""
    if as_text(text) == (line := _one_line(text)):
        return line
    fence = "`" + max(re.findall("`+", line), key=len, default="")
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"
