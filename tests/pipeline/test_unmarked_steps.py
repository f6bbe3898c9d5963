"""Steps that nobody marked, in serving and in training."""

from contextlib import closing
from dataclasses import replace
from statistics import median

import pytest
from support import load, query, rows
from support.kineto import GpuTrace

import rankhouse
from rankhouse.compare import compare
from rankhouse.synthetic import Cluster, Server, step_lengths_ns, write_cluster, write_server

SERVERS = {
    "server": Server(),
    "more prompts": Server(bursts=6, decodes=2),
    "slower": Server(bursts=6, decodes=2, slowdown=1.2),
}
TRAINING = Cluster(ranks=2, layers=2, step_marks=False, pipeline_stages=2, pipeline_schedule="1f1b")


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    root = tmp_path_factory.mktemp("unmarked")
    truth = {}
    for hour, (name, server) in enumerate(SERVERS.items()):
        later = replace(server, start_ns=server.start_ns + hour * 3600 * 10**9)
        truth[name] = write_server(root / "in/serving", later)
    write_cluster(root / "in/training", TRAINING)
    write_cluster(root / "in/training", replace(TRAINING, steps=1, start_ns=2 * 10**18))
    assert load(root / "in", root / "warehouse").ok
    return root / "warehouse", truth


@pytest.mark.parametrize(("run", "name"), list(enumerate(SERVERS, start=1)))
def test_each_iteration_of_a_server_is_a_step_with_its_phase(jobs, run, name):
    warehouse, truth = jobs
    sql = (
        "SELECT phase, start_ns, end_ns FROM steps WHERE job = 'serving' AND run = ? ORDER BY step"
    )
    assert rows(warehouse, sql, run) == truth[name]


def test_pauses_are_neither_latency_nor_a_finding(jobs):
    warehouse, truth = jobs
    found = query(warehouse, "FROM phase_statistics WHERE run = 1 ORDER BY phase")
    assert [(each["phase"], each["steps"]) for each in found] == [
        ("decode", 48),
        ("mixed", 3),
        ("prefill", 3),
    ]
    for each in found:
        spans = [end - start for phase, start, end in truth["server"] if phase == each["phase"]]
        scheduling_ns = 0 if each["phase"] == "prefill" else 800_000  # a prompt follows a pause
        assert each["median_ns"] == pytest.approx(median(spans) + scheduling_ns, rel=0.03)
        assert each["p99_ns"] < 1.1 * each["median_ns"]
    assert rows(
        warehouse, "SELECT max(cost_ns) < 1e6 FROM findings WHERE job = 'serving' AND run = 1"
    ) == [(True,)]
    assert rows(warehouse, "SELECT DISTINCT blind_spots FROM verdicts WHERE job = 'serving'") == [
        ([],)
    ]


def test_servers_are_compared_in_one_phase_whatever_their_mix(jobs):
    with closing(rankhouse.connect(jobs[0])) as db:
        same, slower = (compare(db, "serving@1", f"serving@{run}") for run in (2, 3))
        prompts = compare(db, "serving@2", "serving@3", "prefill")
    assert (same.phase, same.change_percent) == ("decode", pytest.approx(0, abs=1))
    assert slower.change_percent > 5 and prompts.change_percent == pytest.approx(20, abs=2)


def test_a_training_step_holds_all_its_micro_batches(jobs):
    sql = """
        SELECT run, list(step ORDER BY step), max(observed_ns) FROM replays
        WHERE job = 'training' GROUP BY run"""
    several, one = sorted(rows(jobs[0], sql))
    true_ns = max(step_lengths_ns(TRAINING).values())
    assert several[1:] == ([0, 1, 2], pytest.approx(true_ns, rel=0.02)) and one[1] == [-1]


def test_the_user_or_vllm_ascend_can_name_what_opens_a_step(tmp_path, warehouse):
    trace = GpuTrace()
    for turn in range(6):
        if turn % 2 == 0:
            trace.event("user_annotation", "prepare input", 1000 * turn, 50)
        if turn % 3 == 0:
            trace.event("user_annotation", "my loop", 1000 * turn, 2900)
        trace.kernel("first" if turn in (0, 4) else "other", 1000 * turn + 100, 800)
    trace.write(tmp_path / "job/trace.json")
    sql = "SELECT any_value(source), list(duration_ns // 1000 ORDER BY step) FROM steps"
    for marker, expected in (
        (None, ("annotated", [1800] * 3)),
        ("my loop", ("named", [2800] * 2)),
        ("", ("annotated", [1800] * 3)),
    ):
        load(tmp_path / "job", warehouse, step_marker=marker)
        assert rows(warehouse, sql) == [expected]
    assert rows(warehouse, "FROM problems WHERE message LIKE '%--step-marker%'") == []
    load(tmp_path / "job", warehouse, step_marker="my lop")
    assert rows(warehouse, "SELECT message FROM problems WHERE message LIKE '%--step-marker%'") == [
        ('has no range, op or kernel "my lop", so --step-marker is not used',)
    ]
