"""When an ingest is a flow, and what its artifacts hold. None of this needs a running server."""

import json
import re
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt
from support import cli
from test_prefect_support import SMALL, dead_address, environment

from rankhouse import CaptureResult, IngestResult, Problem
from rankhouse.flows.orchestration.artifacts import as_text, capture_rows, key_of
from rankhouse.synthetic import write_cluster

# From the lowest precedence to the highest. These URLs are only read, never called.
SOURCES = {
    "prefect-home/profiles.toml": 'active = "a"\n[profiles.a]\nPREFECT_API_URL = "{}"\n',
    "pyproject.toml": '[tool.prefect]\napi.url = "{}"\n',
    "prefect.toml": '[api]\nurl = "{}"\n',
    ".env": "export PREFECT_API_URL='{}'\n",
}
NAMES = ["<img src=x>", "*a* _b_ __c__ ~~d~~", "[a](b) ![c](d)", "a|b \\| `c` ``", "&lt; 训练 #"]


def python(folder, code, **settings):
    variables = environment(folder, **settings)
    if not settings:
        variables.pop("PREFECT_API_URL", None)
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=folder, env=variables, text=True).strip()


def test_the_api_is_found_where_prefect_looks_without_importing_it(tmp_path):
    find = (
        "import sys, rankhouse.cli, rankhouse.flows.prefect_settings as s;"
        "print(s.configured_api_url(), 'prefect' in sys.modules)"
    )
    (tmp_path / "prefect-home").mkdir()
    assert python(tmp_path, find) == "None False"
    for number, (name, text) in enumerate(SOURCES.items()):
        (tmp_path / name).write_text(text.format(url := f"http://127.0.0.1/{number}"))
        assert python(tmp_path, find) == f"{url} False"
    assert python(tmp_path, find, PREFECT_API_URL="") == "None False"


def test_an_api_that_cannot_be_reached_is_one_clear_line(tmp_path, warehouse):
    with dead_address() as address:
        variables = environment(tmp_path, PREFECT_API_URL=f"http://me:secret@{address}/api")
        done = cli("ingest", tmp_path, "-w", warehouse, env=variables)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert line.startswith(f"rankhouse: cannot use the Prefect API at http://{address}/api: ")
    assert "secret" not in line
    assert not warehouse.exists()


def test_the_flag_runs_the_flow_on_a_temporary_server(tmp_path, warehouse):
    write_cluster(tmp_path / "job", SMALL)
    done = cli("ingest", tmp_path / "job", "-w", warehouse, "--prefect", env=environment(tmp_path))
    assert done.returncode == 0, done.stderr
    assert re.fullmatch(r"2 loaded, 0 unchanged, 0 failed; 1 job, [\d.]+ s\n", done.stdout)
    assert "Task run 'load job: ranks 0-1'" in done.stderr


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
    assert len(json.dumps(rows)) < 2_000
