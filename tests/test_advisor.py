"""The advisor's framework: priorities, gating, a user's rules, and what whole jobs raise."""

import re
import shutil

import pytest
from support import REPOSITORY, load, rows

from rankhouse.schemas.errors import RankhouseError
from rankhouse.schemas.model import Stage
from rankhouse.synthetic import Cluster, write_cluster, write_data_pipeline
from rankhouse.transforms.advisor import apply_rules
from rankhouse.transforms.rule import all_rules
from rankhouse.transforms.settings import Settings

BUILT_IN = {rule.name for rule in all_rules(Settings())}
MANUAL = (REPOSITORY / "docs/advisor.md").read_text(encoding="utf-8")
ALWAYS = "SELECT capture, 'seen' AS evidence FROM _captures"


@pytest.fixture
def judge(engine_with):
    """Apply a user's rules to captures with these facts; give each rule's rows in that order."""

    def apply(rules, captures=({},), **tables):
        settings = Settings(own_rules=rules)
        facts = [{"capture": str(i), "status": "loaded"} | own for i, own in enumerate(captures)]
        engine = engine_with(settings, _captures=facts, **tables)
        for rule in all_rules(settings):
            if rule.stage is Stage.CAPTURE:
                engine.need(rule.inputs)
        results = sorted(apply_rules(engine, Stage.CAPTURE), key=lambda row: row["capture"])
        return {name: [row for row in results if row["rule"] == name] for name in rules}

    return apply


def test_priority_is_the_share_of_a_step_and_cost_is_at_most_the_step(run_transform):
    # Two steps of 1,000 ns: the cost over both, then the cost per step and its priority.
    expected = [
        (None, None, "low"),
        (-1, None, "low"),
        (58, 29, "low"),
        (60, 30, "medium"),
        (98, 49, "medium"),
        (100, 50, "high"),
        (9000, 1000, "high"),
    ]
    fired = [
        {"run": 1, "rule": str(i), "outcome": "fired", "cost_ns": cost}
        for i, (cost, _, _) in enumerate(expected)
    ]
    found = run_transform(
        "findings",
        "cost_ns, priority",
        _capture_rule_results=fired,
        _run_rule_results=fired,
        captures=[{"run": 1, "steps": 2}],
        _extents=[{"step_ns": 1000}],
        runs=[{"run": 1, "steps": 2, "step_ns": 1000}],
    )
    assert found[::2] == found[1::2] == [row[1:] for row in expected]


def test_a_step_of_no_length_gives_low_priority(run_transform):
    found = run_transform(
        "findings",
        "priority",
        _run_rule_results=[{"run": 1, "outcome": "fired", "cost_ns": 5}],
        runs=[{"run": 1, "steps": 1, "step_ns": 0}],
    )
    assert found == [("low",)]


@pytest.mark.parametrize(
    ("header", "column", "accepted", "refused"),
    [
        ("cann_version: >=8.0.RC3, <8.1.RC1", "cann_version", "8.0.RC3 8.0.0", "8.0.RC2 8.1.RC1"),
        ("framework_version: >2.1.0", "framework_version", "2.10.0 unknown", "2.1.0 1.11.0"),
        ("frameworks: PyTorch", "framework", "pytorch", "mindspore"),
    ],
)
def test_versions_and_frameworks_gate_a_rule_unless_unknown(
    judge, header, column, accepted, refused
):
    accepted, refused = [None, *accepted.split()], refused.split()
    captures = [{column: value} for value in accepted + refused]
    results = judge({"own": f"-- {header}\n{ALWAYS}"}, captures)["own"]
    assert {row["outcome"] for row in results[: len(accepted)]} == {"fired"}
    for row, value in zip(results[len(accepted) :], refused, strict=True):
        assert (row["outcome"], row["reason"].split()[-1]) == ("skipped", value)


def test_a_needed_column_must_have_a_value_in_that_capture(judge):
    steps = [{"capture": "0", "step": 1}, {"capture": "1", "step": None}]
    results = judge({"own": f"-- needs: steps.step\n{ALWAYS}"}, [{}] * 3, steps=steps)["own"]
    assert [row["reason"] for row in results] == ["seen", *["no data in steps.step"] * 2]


def test_a_bad_rule_is_skipped_with_its_cause_and_stops_no_other(judge, tmp_path):
    causes = {
        "": "one SELECT",
        "SELEKT 1": "syntax error",
        "DROP TABLE _captures": "one SELECT",
        f"{ALWAYS}; {ALWAYS}": "one SELECT",
        "SELECT capture FROM _captures WHERE false": "must return the columns evidence",
        "SELECT 'other' AS capture, 1 AS evidence": "is no capture",
        "SELECT [1] AS capture, 1 AS evidence": "its SQL failed",
        "SELECT capture, 1 AS evidence FROM stragglers": "stragglers",
        f"SELECT *, 'nan'::DOUBLE AS cost_ns FROM ({ALWAYS})": "finite number",
        f"SELECT *, 'much' AS cost_ns FROM ({ALWAYS})": "finite number",
        f"SELECT *, 1e30 AS rank FROM ({ALWAYS})": "whole number",
        f"FROM read_csv('{tmp_path}/absent.csv')": "absent.csv",
        f"-- scope: job\n{ALWAYS}": "scope is",
        f"-- need: steps\n{ALWAYS}": "write `needs`",
        f"-- needs: nothing\n{ALWAYS}": "no table",
        f"-- needs: steps.nothing\n{ALWAYS}": "no column",
        f"-- ranks: two\n{ALWAYS}": "whole number",
        f"-- ranks: 2\n{ALWAYS}": "scope: run",
        f"-- frameworks: torch\n{ALWAYS}": "not 'torch'",
        f"-- cann_version: 8\n{ALWAYS}": "expected a bound",
    }
    rules = {f"bad{i}": sql for i, sql in enumerate(causes)}
    results = judge(rules | {"good": f"-- note: a comment\n{ALWAYS}"})
    assert results["good"][0]["outcome"] == "fired"
    for name, sql in rules.items():
        (row,) = results[name]
        assert (row["outcome"], row["broken"]) == ("skipped", True), sql
        assert causes[sql] in row["reason"]


def test_a_run_rule_fires_on_the_rank_it_names_or_else_on_all(run_transform):
    captures = [
        {"capture": str(rank), "rank": rank, "run": 1, "status": status}
        for rank, status in enumerate(("loaded", "partial", "failed"))
    ]
    results = [
        {"run": 1, "rule": rule, "rank": rank, "outcome": "fired"}
        for rule, rank in (("named", 1), ("named", 1), ("unseen", 6), ("whole", None), ("whole", 0))
    ]
    found = run_transform(
        "checks", "outcome", _captures=captures, captures=captures, _run_rule_results=results
    )
    assert [outcome for (outcome,) in found] == [
        *("passed", "fired", "fired"),
        *("fired", "fired", "fired"),
        *("skipped", "skipped", "skipped"),
    ]


def test_own_rules_add_override_and_are_redone_without_the_sources(tmp_path, warehouse):
    profiles, folder = tmp_path / "job", tmp_path / "rules"
    write_cluster(profiles, Cluster(ranks=2, steps=1))
    folder.mkdir()
    (folder / "slow_attention.sql").write_text(re.search(r"```sql\n(.*?)```", MANUAL, re.S)[1])
    (folder / "environment.sql").write_text(ALWAYS)
    (folder / "broken.sql").write_text("-- scope: run\nSELECT nonsense FROM runs")
    load(profiles, warehouse, rules=folder)

    def evidence(rule):
        return rows(warehouse, "SELECT evidence FROM findings WHERE rule = ?", rule)

    assert evidence("environment") == [("seen",)] * 2
    over_budget = rows(
        warehouse,
        "SELECT sum(duration_ns - 1000000) FROM kernel_details "
        "WHERE op_type LIKE 'FlashAttention%' GROUP BY rank ORDER BY rank",
    )
    costs = "SELECT cost_ns FROM findings WHERE rule = 'slow_attention' ORDER BY rank"
    assert rows(warehouse, costs) == over_budget
    broken = "SELECT outcome FROM checks WHERE rule = 'broken' AND reason LIKE '%nonsense%'"
    assert rows(warehouse, broken) == [("skipped",)] * 2
    reported = "SELECT path FROM problems WHERE message LIKE '%nonsense%'"
    assert rows(warehouse, reported) == [("broken.sql",)]

    shutil.rmtree(profiles)
    (folder / "environment.sql").write_text(ALWAYS.replace("seen", "edited"))
    write_data_pipeline(tmp_path / "other", ranks=1)
    load(tmp_path / "other", warehouse)
    assert evidence("environment") == [("edited",)] * 3

    load(tmp_path / "other", warehouse, rules="")
    assert {rule for (rule,) in rows(warehouse, "SELECT rule FROM checks")} == BUILT_IN
    assert evidence("environment") == []


def test_a_missing_rules_folder_is_refused_by_name(tmp_path, warehouse):
    write_data_pipeline(tmp_path / "job", ranks=1)
    with pytest.raises(RankhouseError, match=r"cannot read the rules in .*absent"):
        load(tmp_path / "job", warehouse, rules=tmp_path / "absent")


def test_the_manual_lists_every_rule():
    listed = MANUAL.partition("\n## Rules\n")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| `(\w+)` \|", listed, re.MULTILINE)) == BUILT_IN


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    root = tmp_path_factory.mktemp("advisor")
    jobs = root / "jobs"
    for ranks, stages, form in (
        (2, 1, "db"),
        (2, 2, "text"),
        (8, 1, "text"),
        (8, 2, "db"),
        (64, 1, "db"),
    ):
        cluster = Cluster(ranks=ranks, pipeline_stages=stages, steps=2, layers=1, noise=0.05)
        write_cluster(jobs / f"healthy-{ranks}-{stages}", cluster, form)
    write_cluster(jobs / "link", Cluster(steps=2, slow_link={(1, 2): 4}))
    write_cluster(jobs / "host", Cluster(steps=2, slow_host={1: 50_000_000}))
    write_data_pipeline(jobs / "input", starved=[1])
    load(jobs, root / "warehouse")
    return root / "warehouse"


def urgent(warehouse, job):
    return rows(
        warehouse,
        "SELECT rule, rank FROM findings WHERE job LIKE ? AND priority = 'high' "
        "ORDER BY cost_ns DESC",
        job,
    )


def test_healthy_clusters_raise_no_high_finding(generated):
    assert rows(generated, "SELECT count(*) FROM runs WHERE job LIKE 'healthy%'") == [(5,)]
    assert urgent(generated, "healthy%") == []


def test_planted_faults_are_named(generated):
    assert set(urgent(generated, "host")) == {("straggler", 1), ("data_loader", 1)}
    assert urgent(generated, "link") == [("slow_link", 1)]
    ((evidence,),) = rows(generated, "SELECT evidence FROM findings WHERE rule = 'slow_link'")
    assert "from rank 1 to rank 2" in evidence


def test_without_steps_a_starved_pipeline_is_priced_per_fetch(generated):
    assert urgent(generated, "input") == [("data_pipeline", 1)]
    ((cost_ns,),) = rows(generated, "SELECT cost_ns FROM findings WHERE job = 'input'")
    assert 0.9 * 30e6 <= cost_ns <= 0.9 * 50e6  # nine fetches in ten wait 30 to 50 ms


def test_real_jobs_get_their_known_diagnosis(real_warehouse):
    assert urgent(real_warehouse, "db-level1") == [("straggler", 6)]
    assert urgent(real_warehouse, "qwen3") == [("stage_imbalance", None)]
    blamed = "SELECT rank FROM findings WHERE job = 'qwen3' AND rule = 'straggler'"
    assert rows(real_warehouse, blamed) == []


@pytest.mark.parametrize("source", ["generated", "real_warehouse"])
def test_every_capture_has_one_check_of_every_rule_and_none_broke(request, source):
    warehouse = request.getfixturevalue(source)
    checked = rows(
        warehouse,
        "SELECT list(rule ORDER BY rule) FROM captures LEFT JOIN checks USING (capture) "
        "GROUP BY capture",
    )
    assert {tuple(rules) for (rules,) in checked} == {tuple(sorted(BUILT_IN))}
    assert rows(warehouse, "SELECT message FROM problems WHERE path LIKE '%.sql'") == []
