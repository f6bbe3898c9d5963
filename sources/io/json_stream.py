"""Read a large JSON file of nested objects, one inner value at a time."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rankhouse.sources.io import limits
from rankhouse.sources.io.decoding import check_size, text_chunks
from rankhouse.sources.io.errors import LimitError, SourceError
from rankhouse.sources.io.jsonfile import DECODER, ambiguity, as_faults, check_content, ends_early

Keys = tuple[str, ...]
_SPACE = re.compile(r"[ \t\n\r]*")
_LONGEST_NUMBER = 400


def nested_values(path: Path, depth: int, max_bytes: int) -> Iterator[tuple[Keys, Any]]:
    """Yield each value that lies `depth` objects deep, with the keys that lead to it.

    Each value on the way there comes first, and the whole file under no keys. Of those, an object
    comes as an empty one, since its members follow.
    """
    check_size(path, max_bytes)
    window = _Window(path, text_chunks(path, max_bytes))
    with as_faults(path):
        if not window.next_character():
            raise SourceError(path, "is empty")
        yield from _walk(window, (), depth)
        if window.next_character():
            raise window.fault("Extra data")


def _walk(window: "_Window", keys: Keys, depth: int) -> Iterator[tuple[Keys, Any]]:
    if not window.skip("{"):
        yield keys, window.value(len(keys))[0]
        return
    yield keys, {}
    if window.skip("}"):
        return
    seen: dict[int, int] = {}  # hashes: of each key, and of its value's text
    while True:
        if window.next_character() != '"':
            raise window.fault("Expecting property name enclosed in double quotes")
        key, _ = window.value(0)
        if not window.skip(":"):
            raise window.fault("Expecting ':' delimiter")
        if len(keys) + 1 < depth:
            if hash(key) in seen:
                raise ValueError(f"one object has the key {key[:60]!r} twice")
            seen[hash(key)] = 0
            yield from _walk(window, (*keys, key), depth)
        else:
            value, text = window.value(depth)
            if hash(key) not in seen:
                yield (*keys, key), value
            if seen.setdefault(hash(key), hash(text)) != hash(text):
                raise ambiguity(key)
        if window.skip("}"):
            return
        if not window.skip(","):
            raise window.fault("Expecting ',' delimiter")


class _Window:
    """The part of the text that is being read."""

    def __init__(self, path: Path, chunks: Iterator[str]) -> None:
        self._path, self._chunks = path, chunks
        self._text, self._at = "", 0
        self._lines_before = self._columns_before = 0

    def next_character(self) -> str:
        """Pass white space, and look at what follows. At the end of the file, that is nothing."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._text) or not self._advance():
                return self._text[self._at : self._at + 1]

    def skip(self, character: str) -> bool:
        is_next = self.next_character() == character
        self._at += is_next
        return is_next

    def value(self, depth: int) -> tuple[Any, str]:
        """Parse the next value, which lies so deep. Return it, and its text."""
        self.next_character()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                may_go_on = ends_early(error) or error.pos + _LONGEST_NUMBER > len(self._text)
                if may_go_on and len(self._text) - self._at > limits.SIDE_FILE_BYTES:
                    cause = f"has an entry over the limit of {limits.SIDE_FILE_BYTES:,} bytes"
                    raise LimitError(self._path, cause) from None
                if not (may_go_on and self._advance()):
                    raise self._placed(error) from None
            else:
                # A number may go on in the next chunk.
                if end + _LONGEST_NUMBER < len(self._text) or not self._advance():
                    text, self._at = self._text[self._at : end], end
                    check_content(self._path, value, text, depth)
                    return value, text

    def fault(self, message: str) -> json.JSONDecodeError:
        return self._placed(json.JSONDecodeError(message, self._text, self._at))

    def _placed(self, error: json.JSONDecodeError) -> json.JSONDecodeError:
        error.colno += self._columns_before if error.lineno == 1 else 0
        error.lineno += self._lines_before
        return error

    def _advance(self) -> bool:
        """Forget what has been read and add the next chunk, if there is one."""
        if not (chunk := next(filter(None, self._chunks), "")):
            return False
        done, self._text, self._at = self._text[: self._at], self._text[self._at :] + chunk, 0
        self._lines_before += done.count("\n")
        _, is_new_line, last_line = done.rpartition("\n")
        self._columns_before = len(last_line) + (0 if is_new_line else self._columns_before)
        return True
