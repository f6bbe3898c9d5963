"""Bytes to text, in the encodings that profiles come back in from Windows and spreadsheets."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path

from rankhouse.sources import limits
from rankhouse.sources.errors import LimitError, SourceError

CHUNK_BYTES = 4 * 2**20
_FIRST_THREE_BYTE_LEAD = 0xE0
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16, whose mark it starts with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def marked_encoding(head: bytes) -> str | None:
    """Name the encoding if the first bytes give it away."""
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    zeros = [byte == 0 for byte in head[:4]]
    if zeros == [False, True, False, True]:
        return "utf-16-le"
    return "utf-16-be" if zeros == [True, False, True, False] else None


def _utf8_or_gbk(chunk: bytes) -> str:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(chunk)
    except UnicodeDecodeError as error:
        # GBK can pass for two-byte characters by chance; after longer ones, this is damaged UTF-8.
        if max(chunk[: error.start], default=0) < _FIRST_THREE_BYTE_LEAD:
            return "gb18030"  # a superset of GBK
    return "utf-8"


def text_chunks(path: Path) -> Iterator[str]:
    """Yield the text in pieces, with every kind of line end turned into a line feed."""
    decoder: codecs.IncrementalDecoder | None = None
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    line = 1
    with path.open("rb") as file:
        encoding = marked_encoding(file.read(4))
        file.seek(0)
        while chunk := file.read(CHUNK_BYTES):
            if decoder is None and (encoding or not chunk.isascii()):
                decoder = codecs.getincrementaldecoder(encoding or _utf8_or_gbk(chunk))()
            try:
                text = newlines.decode(decoder.decode(chunk) if decoder else chunk.decode())
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError):
                    line += error.object.count(b"\n", 0, error.start)
                cause = "is not UTF-8, UTF-16 or GBK text; it is damaged, or not a text file"
                raise SourceError(path, f"line {line} {cause}") from None
            if (zero := text.find("\0")) >= 0:
                line += text.count("\n", 0, zero)
                cause = "holds zero bytes; the copy is unfinished, or this is not a text file"
                raise SourceError(path, f"line {line} {cause}")
            line += text.count("\n")
            yield text
    yield newlines.decode("", final=True)
    if decoder and decoder.getstate()[0]:
        yield "\N{REPLACEMENT CHARACTER}"  # so that a line cut inside a character looks cut


def check_size(path: Path, max_bytes: int) -> None:
    if (size := path.stat().st_size) > max_bytes:
        raise LimitError(path, f"has {size:,} bytes; the limit is {max_bytes:,}")


def read_text(path: Path, max_bytes: int) -> str:
    check_size(path, max_bytes)
    return "".join(text_chunks(path))


def line_blocks(path: Path) -> Iterator[tuple[int, str]]:
    """Yield blocks of whole lines, each with the number of its first line.

    A last line that has no line end comes as a block of its own.
    """
    line, rest = 1, ""
    for chunk in text_chunks(path):
        text = rest + chunk
        # No chunk is longer than the limit, so only a line that spans chunks can be.
        if (text.find("\n") + 1 or len(text)) > limits.LINE_BYTES:
            raise LimitError(path, f"line {line} is over the limit of {limits.LINE_BYTES:,} bytes")
        end = text.rfind("\n") + 1
        block, rest = text[:end], text[end:]
        if block:
            yield line, block
            line += block.count("\n")
    if rest := rest.removesuffix("\x1a"):  # the end-of-file mark that Windows' copy appends
        yield line, rest
