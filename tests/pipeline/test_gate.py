"""The gate, on histories of generated runs and of a real capture."""

import json
import shutil
from dataclasses import replace

import pytest
from support import SMALL, edit, load, profiler_db, rows

from rankhouse.cli import main
from rankhouse.synthetic import Server, write_cluster, write_server

HOUR_NS = 3600 * 10**9
SLOWED = "FlashAttentionScoreGrad"
PAIR = replace(SMALL, ranks=2)


def write_runs(job, clusters):
    return [
        write_cluster(
            job / str(hour), replace(own, seed=hour, start_ns=own.start_ns + hour * HOUR_NS)
        )
        for hour, own in enumerate(clusters)
    ]


@pytest.fixture(scope="module")
def histories(tmp_path_factory):
    root = tmp_path_factory.mktemp("gate")
    slower = replace(PAIR, slow_ops={SLOWED: 1.6})
    for folder in write_runs(root / "in/nightly", [*[PAIR] * 6, slower, slower])[6:]:
        for capture in folder:
            edit(profiler_db(capture), "UPDATE HOST_INFO SET hostName = '<b>new|host'")
    for capture in write_runs(root / "in/broken", [PAIR] * 7)[6]:
        profiler_db(capture).write_bytes(b"not a database" * 100)
    write_runs(root / "in/unlike", [*[PAIR] * 5, replace(PAIR, level=0)])
    drifting = [replace(PAIR, slow_compute={0: 1.008**n, 1: 1.008**n}) for n in range(12)]
    write_runs(root / "in/drifting", drifting)
    for hour, slowdown in enumerate([1] * 6 + [1.2]):
        server = Server(bursts=2, decodes=3 + hour, layers=3, seed=hour, slowdown=slowdown)
        write_server(root / "in/server", replace(server, start_ns=server.start_ns + hour * HOUR_NS))
    load(root / "in", root / "wh", job_depth=1)
    return root / "wh"


@pytest.fixture
def run(histories, capsys):
    return lambda *words: (main([*words, "-w", str(histories)]), *capsys.readouterr())


def test_a_slower_op_fails_with_where_it_began_and_what_changed_there(run):
    assert run("gate", "nightly@6")[0] == 0
    status, text, _ = run("gate", "nightly", "--format", "json")
    result = json.loads(text)
    assert (status, result["run"], result["began_run"]) == (4, 8, 7)
    (op,) = [metric for metric in result["metrics"] if metric["name"] == SLOWED]
    assert (op["outcome"], op["change"]) == ("regression", pytest.approx(0.6, abs=0.05))
    assert result["explanation"]["against"] == "nightly@6"
    assert result["explanation"]["costs"][1].startswith(f"Ops: {SLOWED} +")
    assert "hosts that joined: <b>new|host" in result["explanation"]["changes"]
    assert "It began in run 7" in run("gate", "nightly")[1]
    assert r"&lt;b&gt;new\|host" in run("gate", "nightly", "--format", "markdown")[1]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("broken", "broken@7: 2 captures failed to load"),
        ("unlike", "level went from 1 to 0"),
        ("nightly@5", "needs 5 earlier runs like it, and has 4"),
    ],
)
def test_what_was_not_measured_does_not_pass(run, name, reason):
    status, text, _ = run("gate", name)
    assert status == 5 and reason in text


@pytest.mark.parametrize(
    ("base", "new", "reason"),
    [
        ("broken@6", "broken", "the newest run, 7, has no steps"),
        ("broken@prev", "broken", "the newest run, 7, has no steps"),
        ("unlike@prev", "unlike", "level is 1 in BASE and 0 in NEW"),
        ("nightly@8", "nightly", "both run 8"),
    ],
)
def test_nor_does_it_pass_a_comparison(run, base, new, reason):
    status, _, messages = run("compare", base, new, "--fail-over", "50")
    assert status == 1 and reason in messages.partition("cannot judge")[2]
    assert run("compare", base, new)[0] == 0


def test_only_a_baseline_shows_a_slow_drift(run):
    assert run("gate", "drifting")[0] == 0
    status, text, _ = run("gate", "drifting", "--baseline", "1")
    assert status == 4 and "drifted from the baseline drifting@1" in text
    assert run("gate", "drifting", "--baseline", "unlike@6")[0] == 5


def test_a_server_is_judged_by_phase_whatever_its_mix(run, histories):
    assert [run("gate", f"server@{number}")[0] for number in (6, 7)] == [0, 4]
    sql = "SELECT name FROM gate_metrics WHERE job = 'server' AND run = 7 AND metric != 'op_type'"
    assert sorted(rows(histories, sql)) == [("decode",), ("mixed",), ("prefill",)]


def test_a_later_archive_that_cannot_be_read_keeps_the_older_run_from_passing(tmp_path, capsys):
    write_runs(tmp_path / "job", [replace(SMALL, ranks=1, start_ns=10**18)] * 6)
    load(tmp_path / "job", tmp_path / "wh", job="job")
    where = ("-w", str(tmp_path / "wh"))
    assert main(["gate", "job", *where]) == 0
    (tmp_path / "job/6.tar.gz").write_bytes(b"cut short")
    assert not load([tmp_path / "job", tmp_path / "job/6.tar.gz"], tmp_path / "wh", job="job").ok
    assert main(["gate", "job", *where]) == 5 and "6.tar.gz" in capsys.readouterr().out
    assert main(["compare", "job@prev", "job", "--fail-over=50", *where]) == 1
    assert main(["gate", "job@6", *where]) == 0


def test_a_real_convolution_that_got_slower_fails_though_the_step_did_not(shared, tmp_path, capsys):
    (capture, _) = sorted((shared / "data/pytorch/db-level1").glob("*_ascend_pt"))
    for number in range(6):
        shutil.copytree(capture, tmp_path / f"job/{number}" / capture.name)
    slower = """
        UPDATE TASK SET endNs = endNs + (endNs - startNs) * 6 / 10 WHERE globalTaskId IN (
            SELECT globalTaskId FROM COMPUTE_TASK_INFO JOIN STRING_IDS ON id = opType
            WHERE value = 'Conv2D')"""
    edit(profiler_db(tmp_path / "job/5" / capture.name), slower)
    load(tmp_path / "job", tmp_path / "wh", job="cnn")
    sql = "SELECT name, round(value / usual, 2) FROM gate_metrics WHERE outcome = 'regression'"
    assert ("Conv2D", 1.6) in rows(tmp_path / "wh", sql)
    assert rows(tmp_path / "wh", f"{sql} AND metric = 'step'") == []
    assert main(["gate", "cnn", "-w", str(tmp_path / "wh")]) == 4
    assert "Conv2d_" in capsys.readouterr().out  # the module
