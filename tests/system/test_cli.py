"""The commands as a user meets them, each in its own process."""

import json
import os
import pty
import re
import subprocess
import sys
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import COMMAND, SMALL, cli, edit, files_in, load, profiler_db, ranks_of, rows

import rankhouse
from rankhouse.cli import main
from rankhouse.querying import write_result
from rankhouse.synthetic import write_cluster


@pytest.fixture
def run(capfd):
    """Run a command within this process, and give its status, output and messages."""

    def call(*arguments):
        return (main(list(map(str, arguments))), *capfd.readouterr())

    return call


def test_ingest_says_what_it_did_and_a_second_one_does_nothing(job, warehouse):
    first = cli("ingest", job, "-w", warehouse)
    assert first.returncode == 0
    assert first.stdout.startswith("3 loaded, 0 unchanged, 0 failed")
    before = files_in(warehouse)

    script = (
        "import sys; from rankhouse.cli import main; main(sys.argv[1:]); "
        "print({'duckdb', 'pyarrow', 'polars', 'prefect'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, "ingest", job, "-w", warehouse]
    second = subprocess.run(command, capture_output=True, text=True).stdout
    assert second.startswith("0 loaded, 3 unchanged, 0 failed")
    assert second.endswith("set()\n")
    after = files_in(warehouse)
    assert {path.name for path in before | after if before.get(path) != after.get(path)} <= {"lock"}


@pytest.mark.parametrize("read_only", [False, True])
def test_the_sources_stay_byte_for_byte_the_same(job, warehouse, read_only):
    edit(profiler_db(ranks_of(job)[0]), "PRAGMA journal_mode = WAL")
    if read_only:
        for path in (job, *job.rglob("*")):
            path.chmod(0o555 if path.is_dir() else 0o444)
    before = files_in(job.parent)
    assert len(load(job, warehouse).loaded) == 3
    assert files_in(job.parent) == before


def test_a_corrupt_rank_is_named_and_the_others_are_published(job, warehouse, run):
    broken = profiler_db(ranks_of(job)[1])
    broken.write_bytes(broken.read_bytes()[:10_000])
    status, output, messages = run("ingest", job, "-w", warehouse)
    assert (status, output.split(";")[0]) == (3, "2 loaded, 0 unchanged, 1 failed")
    assert f"rank 1: {broken.name}: the database is truncated" in messages
    assert rows(warehouse, "SELECT DISTINCT rank FROM kernel_details ORDER BY 1") == [(0,), (2,)]
    assert rows(warehouse, "SELECT path, severity FROM problems") == [(str(broken), "error")]

    status, output, _ = run("status", "-w", warehouse)
    assert (status, "2 of 3" in output, broken.name in output) == (0, True, True)
    status, output, _ = run("ingest", job, "-w", warehouse)
    assert (status, output.split(";")[0]) == (0, "0 loaded, 3 unchanged (1 still broken), 0 failed")


@pytest.mark.parametrize(
    ("name", "fault"), [("nowhere", "does not exist"), (".", "holds no capture")]
)
def test_a_path_without_captures_says_what_was_looked_for(tmp_path, warehouse, run, name, fault):
    status, _, messages = run("ingest", tmp_path / name, "-w", warehouse)
    assert status == 1
    assert fault in messages
    assert "*_ascend_pt" in messages
    assert not warehouse.exists()


@pytest.mark.parametrize(
    "option", [("--memory", "lots"), ("--memory", "1MB"), ("--workers", "0"), ("--job", " ")]
)
def test_a_senseless_option_is_wrong_usage(job, warehouse, run, option):
    status, _, messages = run("ingest", job, "-w", warehouse, *option)
    assert (status, messages.startswith("rankhouse: ")) == (2, True)


def test_sql_keeps_nanoseconds_exact_in_every_format(real_warehouse, run, tmp_path):
    sql = "SELECT 'a,b' AS name, sum(x) AS ns FROM (VALUES (1736410576404465403)) v(x)"
    expected = [{"name": "a,b", "ns": 1736410576404465403}]

    def output(*options):
        status, text, _ = run("sql", "-w", real_warehouse, sql, *options)
        assert status == 0
        return text

    assert "1736410576404465403" in output()
    assert output("--format", "csv") == 'name,ns\n"a,b",1736410576404465403\n'
    assert json.loads(output("--format", "json")) == expected
    command = [*COMMAND, "sql", "-w", real_warehouse, sql, "--format", "parquet"]
    piped = subprocess.run(command, capture_output=True).stdout
    assert pq.read_table(pa.BufferReader(piped)).to_pylist() == expected
    output("--format", "parquet", "-o", tmp_path / "result.parquet")
    assert pq.read_table(tmp_path / "result.parquet").to_pylist() == expected


@pytest.mark.parametrize("table", ["kernel_details", "task_summary"])
def test_a_query_that_joins_captures_for_its_run_still_works(real_warehouse, run, table):
    sql = f"SELECT DISTINCT run, is_matmul('Add') FROM {table} JOIN captures USING (capture)"
    status, output, _ = run("sql", "-w", real_warehouse, sql, "--format", "csv")
    assert (status, output.splitlines()[1:]) == (0, ["1,false"])


def test_such_a_query_sees_the_sessions_variables_and_leaves_the_tables_as_they_were(
    real_warehouse, capfd
):
    joined = "FROM steps JOIN captures USING (job, capture) WHERE job = getvariable('name')"
    with rankhouse.connect(real_warehouse) as db:  # one connection, as at the prompt
        write_result(db, "SET VARIABLE name = 'db-level1'", "csv", None)
        write_result(db, f"CREATE TEMP TABLE t (x INT); SELECT DISTINCT run {joined}", "csv", None)
        write_result(db, "SELECT DISTINCT run FROM steps", "csv", None)
    assert capfd.readouterr().out.split()[-4:] == ["run", "1", "run", "1"]


def test_json_stays_valid_without_rows_and_with_nan(real_warehouse, run):
    for sql, expected in (
        ("FROM steps LIMIT 0", []),
        ("SELECT 0.0::DOUBLE / 0 AS x", [{"x": None}]),
    ):
        assert json.loads(run("sql", "-w", real_warehouse, sql, "--format", "json")[1]) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("sql", "FROM kernels"), "rankhouse tables"),
        (("sql", "DROP VIEW steps"), "read-only"),
        (("status", "qwen"), "qwen3"),
        (("tables", "kernel"), "kernel_details"),
        (("drop", "qwen"), "qwen3"),
    ],
)
def test_a_mistake_gets_a_message_that_helps(real_warehouse, run, arguments, message):
    status, output, messages = run(*arguments, "-w", real_warehouse)
    assert (status, output) == (1, "")
    assert message in messages


def test_the_prompt_goes_on_after_an_error(real_warehouse):
    ours, theirs = pty.openpty()
    os.write(ours, b"FROM nothing;\nSELECT count(*) * 1001\nFROM captures;\nquit\n")
    done = cli(
        "sql",
        "--format",
        "csv",
        stdin=theirs,
        env=os.environ | {"RANKHOUSE_WAREHOUSE": str(real_warehouse)},
    )
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 0
    assert "nothing does not exist" in done.stderr
    assert "12012" in done.stdout


@pytest.mark.parametrize("columns", [40, 80, 160])
def test_a_terminal_gets_all_of_a_long_text(real_warehouse, run, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    sql = "SELECT 1234567 AS n, repeat('§ ', 300) AS a, repeat('¶', 500) AS b, '[red]' AS c"
    drawn = re.sub(r"\x1b\[[\d;]*m", "", run("sql", sql, "-w", real_warehouse)[1])
    assert (drawn.count("§"), drawn.count("¶")) == (300, 500)
    assert "1234567" in drawn and "[red]" in drawn
    assert max(map(len, drawn.splitlines())) <= columns


def test_the_suffix_decides_the_format_unless_one_is_given(real_warehouse, run, tmp_path):
    for name, more, start in (
        ("r.CSV", (), b"n\n1"),
        ("r.parquet", (), b"PAR1"),
        ("r.json", (), b"["),
        ("r.txt", (), "┌".encode()),
        ("s.json", ("--format", "csv"), b"n\n1"),
    ):
        assert (
            run("-w", real_warehouse, "sql", "SELECT 1 AS n", "-o", tmp_path / name, *more)[0] == 0
        )
        assert (tmp_path / name).read_bytes().startswith(start)


def test_status_shows_one_run_of_many_whose_parts_add_up(tmp_path, warehouse, run):
    for number in range(12):
        cluster = replace(SMALL, ranks=1, steps=1, start_ns=SMALL.start_ns + number * 10**13)
        write_cluster(tmp_path / "job", cluster)
    load(tmp_path / "job", warehouse)
    text = run("status", "job@1", "-w", warehouse)[1]
    assert "latest of 12 runs. The rest is about run 1;" in text and len(text.splitlines()) < 50
    *parts_ms, step_ms = map(float, text.partition("The parts")[2].splitlines()[3].split())
    assert sum(parts_ms) == pytest.approx(step_ms, abs=0.3)
    found = json.loads(run("status", "job", "--format", "json", "-w", warehouse)[1])
    assert (found["run"], len(found["runs"]), len(found["captures"])) == (12, 12, 1)
    (job,) = json.loads(run("status", "--format", "json", "-w", warehouse)[1])["jobs"]
    assert (job["job"], job["loaded"]) == ("job", 12)


def test_a_missing_warehouse_is_not_created_by_reading_it(warehouse, run):
    for command in (("sql", "SELECT 1"), ("status",), ("gc",), ("rebuild",)):
        status, _, messages = run(*command, "-w", warehouse)
        assert (status, "there is no warehouse" in messages) == (1, True)
    assert not warehouse.exists()


def test_status_and_tables_describe_the_warehouse(real_warehouse, run):
    detail = run("status", "qwen3", "-w", real_warehouse)[1]
    for expected in ("4 of 4", "partial", "has no kernels", "stage_imbalance"):
        assert expected in detail
    assert "kernel_details" in run("tables", "-w", real_warehouse)[1]
    assert "The true gap" in run("tables", "kernel_details", "-w", real_warehouse)[1]
