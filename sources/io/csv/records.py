"""Put each record on one line, for a CSV whose quoted cells hold line breaks."""

from collections.abc import Iterator
from pathlib import Path

from rankhouse.sources.io import limits
from rankhouse.sources.io.decoding import line_blocks
from rankhouse.sources.io.errors import SourceError


def record_blocks(path: Path) -> Iterator[tuple[int, str]]:
    """Yield blocks as `line_blocks` does. Empty lines pad a record, so that line numbers hold."""
    first_line, is_quoted = 1, False
    unfinished: list[str] = []
    for _, block in line_blocks(path):
        *lines, unended = block.split("\n")
        records = []
        for line in lines:
            unfinished.append(line)
            is_quoted ^= line.count('"') % 2 == 1
            if not is_quoted:
                records.append("".join(unfinished) + "\n" * len(unfinished))
                unfinished.clear()
        if text := "".join(records):
            yield first_line, text
            first_line += text.count("\n")
        if unended:
            unfinished.append(unended)
        if sum(map(len, unfinished)) > limits.LINE_BYTES:
            raise SourceError(path, f"line {first_line} opens a quote that is never closed")
    if unfinished:
        yield first_line, "".join(unfinished)
