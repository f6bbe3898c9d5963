"""JSON files that fit in memory."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rankhouse.sources.io import limits
from rankhouse.sources.io.decoding import read_text
from rankhouse.sources.io.errors import LimitError, SourceError

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_LAST_TOKEN = re.compile(r"[\w.+\\-]*\s*")


def ambiguity(key: str) -> ValueError:
    return ValueError(f"one object gives the key {key[:60]!r} two values")


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        for key, value in pairs:
            if members[key] != value:
                raise ambiguity(key)
    return members


# NaN and Infinity, which the vendor's Python writes, become None.
DECODER = json.JSONDecoder(parse_constant=lambda _: None, object_pairs_hook=_unambiguous)


def load_json(path: Path, max_bytes: int) -> Any:
    text = read_text(path, max_bytes)
    if not text or text.isspace():
        raise SourceError(path, "is empty")
    with as_faults(path):
        content = DECODER.decode(text)
        check_content(path, content, text)
    return content


def check_content(path: Path, content: Any, text: str, depth: int = 0) -> None:
    """Check a value that was parsed from `text`, and lies so deep in its file."""
    if _SURROGATE_ESCAPE.search(text):
        json.dumps(content, ensure_ascii=False).encode()
    most = limits.JSON_DEPTH - depth
    if text.count("{") + text.count("[") > most and _depth(content) > most:
        raise _too_deep(path)


@contextmanager
def as_faults(path: Path) -> Iterator[None]:
    """Turn the errors of parsing into faults of this file."""
    try:
        yield
    except RecursionError:
        raise _too_deep(path) from None
    except json.JSONDecodeError as error:
        raise SourceError(path, _syntax_fault(error)) from None
    except UnicodeEncodeError:
        raise SourceError(path, "has a \\u escape that is only half of a character") from None
    except ValueError as error:
        raise SourceError(path, f"is not usable JSON: {error}") from None


def ends_early(error: json.JSONDecodeError) -> bool:
    is_at_end = (
        error.pos and error.msg != "Extra data" and _LAST_TOKEN.fullmatch(error.doc, error.pos)
    )
    return bool(is_at_end) or error.msg.startswith("Unterminated string")


def _too_deep(path: Path) -> LimitError:
    return LimitError(path, f"is nested deeper than the limit of {limits.JSON_DEPTH} levels")


def _syntax_fault(error: json.JSONDecodeError) -> str:
    place = f"line {error.lineno}, column {error.colno}"
    if ends_early(error):
        return f"is cut off at {place}; the file may still be copying"
    found = error.doc[error.pos : error.pos + 30]
    return f"is not valid JSON at {place}: {error.msg}, found {found!r}"


def _depth(content: Any) -> int:
    depth, level = 0, [content]
    while containers := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [
            child
            for container in containers
            for child in (container.values() if isinstance(container, dict) else container)
        ]
    return depth
