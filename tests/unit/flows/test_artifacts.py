"""What Prefect's artifacts hold. None of this needs a server."""

import json
import re

import pytest
from markdown_it import MarkdownIt

from rankhouse import CaptureResult, IngestResult, Problem
from rankhouse.flows.prefect.artifacts import capture_rows, captures_description
from rankhouse.flows.prefect.markdown import as_text
from rankhouse.flows.prefect.outcomes import state_message, tally
from rankhouse.flows.wording import key_of

NAMES = ["<img src=x>", "*a* _b_ __c__ ~~d~~", "[a](b) ![c](d)", "a|b \\| `c` ``", "&lt; 训练 #"]


def shown(markdown):
    """Give the kinds of token that a Markdown renderer sees, and their text."""
    tokens = MarkdownIt().enable("strikethrough").parseInline(markdown)[0].children
    return {token.type for token in tokens}, "".join(token.content for token in tokens)


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text_in_a_summary_and_in_a_cell(name):
    [row] = capture_rows(IngestResult((CaptureResult(name, 0, "/a_b", "loaded"),), ()))
    assert shown(as_text(name)) == ({"text"}, name)
    assert shown(row["job"]) == ({"code_inline"}, name)
    assert row["path"] == "/a_b"


def test_every_job_has_a_valid_key_of_its_own():
    names = [*NAMES, "a b", "a-b", "A_B", "训练", "推理", "-", "x" * 999]
    keys = {key_of("job", name) for name in names}
    assert len(keys) == len(names)
    assert all(re.fullmatch(r"[a-z0-9-]{1,80}", key) for key in keys)


def test_failures_come_first_and_healthy_unchanged_captures_are_left_out():
    error = (Problem("/p", "error", "x" * 10_000),)
    captures = (
        CaptureResult("a", 0, "/0", "loaded"),
        CaptureResult("a", 1, "/1", "unchanged"),
        CaptureResult("a", 2, "/2", "unchanged", error),
        CaptureResult("a", 3, "/3", "failed", error),
    )
    rows = capture_rows(IngestResult(captures, ()))
    assert [(row["rank"], row["outcome"]) for row in rows] == [
        (3, "failed"),
        (2, "still broken"),
        (0, "loaded"),
    ]
    assert len(json.dumps(rows)) < 9_000


def test_the_tally_tells_whether_a_capture_with_errors_has_rows():
    error = (Problem("/p", "error", "bad"),)
    captures = (
        CaptureResult("a", 0, "/0", "loaded", (), "loaded"),
        CaptureResult("a", 1, "/1", "partial", (), "partial"),
        CaptureResult("a", 2, "/2", "failed", error, "partial"),
        CaptureResult("a", 3, "/3", "unchanged", (), "loaded"),
        CaptureResult("a", 4, "/4", "unchanged", error, "partial"),
        CaptureResult("a", 5, "/5", "unchanged", error, "failed"),
        CaptureResult("a", 6, "/6", "failed", error, "failed"),
    )
    assert tally(IngestResult(captures, (), error)) == (
        "1 loaded, 2 partial, 1 unchanged, 1 still partial, 1 still broken, 1 failed, 1 other error"
    )


def test_a_long_reason_is_shown_whole():
    reason = f"{'long ' * 300}reason"
    failed = CaptureResult("a", 3, "/3", "failed", (Problem("/p", "error", reason),))
    result = IngestResult((failed,), ())
    assert capture_rows(result)[0]["why"] == reason
    assert captures_description(result) == f"1 failed\n\n**failed**: a, rank 3: {reason}"
    assert state_message(result, "") == f"1 failed. Job a, rank 3: {reason}"


@pytest.mark.parametrize(
    ("times", "when"),
    [
        (
            (None, 59.5, 30),
            ". If they stay as they are, they can load from 1970-01-01 00:01:00 UTC",
        ),
        ((None,), ""),
    ],
)
def test_waiting_captures_say_why_and_until_when(times, when):
    captures = tuple(CaptureResult("a", 0, "/0", "waiting", settles_at=time) for time in times)
    assert state_message(IngestResult(captures, ()), "A run follows") == (
        f"{len(times)} waiting. The files changed a moment ago, so they may still be being written"
        f"{when}. A run follows"
    )
