"""Decode text files, also those that Windows or a spreadsheet has saved in another encoding."""

import codecs
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rankhouse.sources.io import limits
from rankhouse.sources.io.compression import open_unpacked
from rankhouse.sources.io.errors import LimitError, SourceError

CHUNK_BYTES = 4 * 2**20
# By default the library judges how much the text looks like prose, and misreads GBK. So it gets
# only the encodings that profiles come in, and too little text to judge. UTF-8 wins if it fits.
_NARROW: dict[str, Any] = {"cp_isolation": ["utf_8", "gb18030"], "steps": 1, "chunk_size": 1}
_WIDE: dict[str, Any] = {"cp_isolation": ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]}
_WIDE_START = re.compile(rb"(?s)(?=\xff\xfe|\xfe\xff|.{0,3}\0)(.{0,4096}[\0-\x7f]{6}|.*)")
_THREE_BYTE_UTF8 = re.compile(rb"[\xe0-\xef][\x80-\xbf]{2}")
_NOT_ASCII = bytes(range(128, 256))


def printable(text: str) -> str:
    """Escape the bytes of a file name that are not UTF-8, which Parquet text must be."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def guess_encoding(chunk: bytes) -> str:
    from charset_normalizer import from_bytes  # most profiles are ASCII, and never need it

    # The sample must not end inside a character. It ends early where it can, because nearly any
    # bytes are valid GBK: one damaged byte further on would turn all of a UTF-8 file into garbage.
    if wide := _WIDE_START.match(chunk):
        sample = chunk[: wide.end() // 4 * 4]
    elif (found := _THREE_BYTE_UTF8.search(chunk)) and chunk[: found.start()].isascii():
        sample = found[0]
    elif (sample := chunk.rstrip(_NOT_ASCII)).isascii():
        sample = chunk
    best = from_bytes(sample, threshold=100, **(_WIDE if wide else _NARROW)).best()
    return best.encoding if best else "utf_8"


def text_chunks(path: Path, max_bytes: int | None = None) -> Iterator[str]:
    """Yield the text in pieces, unzipped, with every kind of line end turned into a line feed."""
    decoder: codecs.IncrementalDecoder | None = None
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    line, is_first = 1, True
    with open_unpacked(path) as file:
        while chunk := file.read(CHUNK_BYTES):
            if max_bytes is not None and file.tell() > max_bytes:
                raise LimitError(path, f"unpacks to more than the limit of {max_bytes:,} bytes")
            if decoder is None and (b"\0" in chunk[:4] or not chunk.isascii()):
                decoder = codecs.getincrementaldecoder(guess_encoding(chunk + file.peek(1)))()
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
            yield text.removeprefix("\ufeff") if is_first else text
            is_first = False
    yield newlines.decode("", final=True)
    if decoder and decoder.getstate()[0]:
        yield "\N{REPLACEMENT CHARACTER}"  # so that a line cut inside a character looks cut


def check_size(path: Path, max_bytes: int) -> None:
    if (size := path.stat().st_size) > max_bytes:
        raise LimitError(path, f"has {size:,} bytes; the limit is {max_bytes:,}")


def read_text(path: Path, max_bytes: int) -> str:
    check_size(path, max_bytes)
    return "".join(text_chunks(path, max_bytes))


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
