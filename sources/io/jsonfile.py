"""JSON files that fit in memory."""

import json
import re
from pathlib import Path
from typing import Any

from rankhouse.sources.io import limits
from rankhouse.sources.io.decoding import read_text
from rankhouse.sources.io.errors import LimitError, SourceError

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_LAST_TOKEN = re.compile(r"[\w.+\\-]*\s*")


def load_json(path: Path, max_bytes: int) -> Any:
    """Parse a whole file. NaN and Infinity, which the vendor's Python writes, become None."""
    text = read_text(path, max_bytes)
    if not text or text.isspace():
        raise SourceError(path, "is empty")
    too_deep = LimitError(path, f"is nested deeper than the limit of {limits.JSON_DEPTH} levels")
    try:
        content = json.loads(text, parse_constant=lambda _: None, object_pairs_hook=_unambiguous)
        if _SURROGATE_ESCAPE.search(text):
            json.dumps(content, ensure_ascii=False).encode()
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError as error:
        raise SourceError(path, _syntax_fault(error)) from None
    except UnicodeEncodeError:
        raise SourceError(path, "has a \\u escape that is only half of a character") from None
    except ValueError as error:
        raise SourceError(path, f"is not usable JSON: {error}") from None
    if _depth(content) > limits.JSON_DEPTH:
        raise too_deep
    return content


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        for key, value in pairs:
            if members[key] != value:
                raise ValueError(f"one object gives the key {key[:60]!r} two values")
    return members


def _syntax_fault(error: json.JSONDecodeError) -> str:
    place = f"line {error.lineno}, column {error.colno}"
    ends_early = error.msg.startswith("Unterminated string") or (
        error.pos and error.msg != "Extra data" and _LAST_TOKEN.fullmatch(error.doc, error.pos)
    )
    if ends_early:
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
