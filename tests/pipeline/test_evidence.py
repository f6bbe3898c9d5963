"""What lies behind a finding, and the commands that show it."""

import gzip
import json
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest
from support import SMALL, cli, load, query, rows

import rankhouse
from rankhouse.cli import main
from rankhouse.report.facts import read_facts
from rankhouse.report.findings import opened_findings
from rankhouse.synthetic import step_lengths_ns, write_cluster

ODD_NAME = """it's "$HOME" `x` \\ !1"""
HEALTHY = replace(SMALL, ranks=6, steps=4, layers=2)
FAULTS = {"slow_compute": {4: 2}, "slow_host": {1: 8_000_000}}


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    root = tmp_path_factory.mktemp("evidence")
    write_cluster(root / "in", replace(HEALTHY, **FAULTS))
    load(root / "in", root / "wh", job=ODD_NAME)
    return root / "wh"


def mean_step_ns(cluster):
    lengths = step_lengths_ns(cluster).values()
    return sum(lengths) / len(lengths)


def test_each_stragglers_rows_are_its_own_kernels_or_gaps(faulty):
    sql = (
        "SELECT rank, source, count(*) FROM finding_evidence WHERE rule = 'straggler' GROUP BY ALL"
    )
    assert {row[:2] for row in rows(faulty, sql)} == {(4, "kernel_details"), (1, "idle_gaps")}
    kernels = query(faulty, "FROM finding_evidence WHERE rule = 'straggler' AND rank = 4")
    for kernel in kernels:  # twice as slow, so half of it is to blame
        assert kernel["excess_ns"] == pytest.approx(kernel["duration_ns"] / 2, rel=0.1)


def test_a_findings_costs_by_step_have_its_cost_as_their_mean(faulty, real_warehouse):
    sql = """
        SELECT finding.cost_ns, avg(own.cost_ns)
        FROM findings AS finding
        LEFT JOIN finding_steps AS own USING (job, run, rule)
        WHERE priced_by != 'estimate' AND finding.rank IS NOT DISTINCT FROM own.rank
        GROUP BY job, run, rule, finding.rank, finding.cost_ns"""
    for warehouse in (faulty, real_warehouse):
        costs, means = zip(*rows(warehouse, sql), strict=True)
        assert [max(0, mean) for mean in means] == pytest.approx(costs, abs=2)


def test_two_fixes_together_give_back_what_the_job_without_both_faults_saves(tmp_path, warehouse):
    healthy = replace(HEALTHY, layers=6)
    slow = replace(healthy, slow_compute={4: 2.2}, slow_link={(2, 3): 5})
    write_cluster(tmp_path / "job", slow)
    load(tmp_path / "job", warehouse)
    fixes = query(warehouse, "FROM best_fixes ORDER BY place")
    assert {fix["rule"] for fix in fixes[:2]} == {"straggler", "slow_link"}
    saved_ns = mean_step_ns(slow) - mean_step_ns(healthy)
    assert fixes[1]["together_ns"] == pytest.approx(saved_ns, rel=0.05)


def test_one_bad_step_of_two_is_not_called_steady_and_has_one_number(tmp_path, warehouse):
    faults = {"slow_compute": {2: 2}, "fault_steps": {2: {12}}, "late_start": {2: 1}}
    write_cluster(tmp_path / "job", replace(HEALTHY, steps=3, **faults))
    load(tmp_path / "job", warehouse)
    with closing(rankhouse.connect(warehouse)) as db:
        findings = opened_findings(read_facts(db, "job", 1), None)
    (straggler,) = [each for each in findings if each["rule"] == "straggler"]
    assert "only in step 12" in straggler["cases"][0]["evidence"]
    assert straggler["by_step"][0]["summary"].startswith("It varies")
    assert (straggler["rows"][0]["rank"], straggler["rows"][0]["step"]) == (2, 12)
    together = [
        ns for (ns,) in rows(warehouse, "SELECT together_ns FROM best_fixes ORDER BY place")
    ]
    assert together == sorted(set(together))

    assert (
        main(["export", "timeline", "job", "--step=12", f"-o{tmp_path}/out", f"-w{warehouse}"]) == 0
    )
    (path,) = (tmp_path / "out").iterdir()
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    assert any(
        event["ph"] == "s" and event["pid"] == 3 for event in events
    )  # the others wait for it


def test_real_findings_have_rows_that_exist(real_warehouse):
    assert (
        rows(real_warehouse, "FROM findings ANTI JOIN finding_evidence USING (job, run, rule)")
        == []
    )
    for table in ("kernel_details", "idle_gaps"):
        own = f"FROM (FROM finding_evidence WHERE source = '{table}')"
        matching = f"JOIN {table} USING (job, run, rank, step, start_ns, duration_ns)"
        assert rows(real_warehouse, own) and rows(real_warehouse, f"{own} ANTI {matching}") == []
    sql = (
        "SELECT duration_ns FROM finding_evidence WHERE job = 'qwen3' AND rule = 'cube_efficiency'"
    )
    # The output layer's backward matmul runs twice, in 36.8 ms.
    assert sum(sorted(ns for (ns,) in rows(real_warehouse, sql))[-2:]) == pytest.approx(
        36.8e6, rel=0.01
    )


def test_every_line_to_paste_runs_and_gives_rows(faulty, real_warehouse, capsys):
    for warehouse in (faulty, real_warehouse):
        for job, run in rows(warehouse, "SELECT job, run FROM runs"):
            with closing(rankhouse.connect(warehouse)) as db:
                findings = opened_findings(read_facts(db, job, run), str(warehouse))
            for finding in findings:
                script = f"rankhouse() {{ printf '%s\\0' \"$@\"; }}; {finding['command']}"
                words = subprocess.check_output(["sh", "-c", script], text=True).split("\0")[:-1]
                assert main([*words, "--format", "json"]) == 0
                assert json.loads(capsys.readouterr().out), finding["command"]


def test_the_command_gives_the_findings_as_text_and_as_json(faulty):
    text = cli("findings", ODD_NAME, "-w", faulty).stdout
    for expected in ("The fixes that give most back", "Rank 4 computes", "It is steady", "Do: "):
        assert expected in text
    for job in ([f"{ODD_NAME}@1"], []):
        found = json.loads(cli("findings", *job, "--format", "json", "-w", faulty).stdout)
        listed = [(each["rule"], each["cost_ns"], each["evidence"]) for each in found]
        assert listed == rows(
            faulty, "SELECT rule, cost_ns, evidence FROM top_findings ORDER BY place"
        )
