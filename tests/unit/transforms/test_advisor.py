"""The advisor's framework: priorities, what a rule applies to, and users' rules good and bad."""

import pytest

from rankhouse.transforms.engine.settings import Settings

ALWAYS = "SELECT capture, 'seen' AS evidence FROM _captures"


@pytest.fixture
def judge(rule_results):
    """Apply a user's rules to captures with these facts; give each rule's rows in that order."""

    def apply(rules, captures=({},), **tables):
        settings = Settings(own_rules=rules)
        facts = [{"capture": str(i), "status": "loaded"} | own for i, own in enumerate(captures)]
        results = rule_results("capture", settings, _captures=facts, **tables)
        results.sort(key=lambda row: row["capture"])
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
        _extents=[{"step_ns": 1000, "complete_steps": 2}],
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
        ("vendors: Ascend, amd", "vendor", "ascend amd", "nvidia"),
    ],
)
def test_versions_frameworks_and_vendors_gate_a_rule(judge, header, column, accepted, refused):
    accepted, refused = accepted.split(), refused.split()
    captures = [{column: value} for value in [*accepted, *refused, None]]
    *results, unknown = judge({"own": f"-- {header}\n{ALWAYS}"}, captures)["own"]
    assert unknown["outcome"] == ("skipped" if column == "vendor" else "fired")
    assert {row["outcome"] for row in results[: len(accepted)]} == {"fired"}
    for row, value in zip(results[len(accepted) :], refused, strict=True):
        assert (row["outcome"], row["reason"].split()[-1]) == ("skipped", value)


def test_a_needed_column_must_have_a_value_in_that_capture(judge):
    steps = [{"capture": "0", "step": 1}, {"capture": "1", "step": None}]
    results = judge({"own": f"-- needs: steps.step\n{ALWAYS}"}, [{}] * 3, steps=steps)["own"]
    assert [row["reason"] for row in results] == ["seen", *["needs data in steps.step"] * 2]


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
        f"-- vendors: huawei\n{ALWAYS}": "not 'huawei'",
        f"-- vendor: ascend\n{ALWAYS}": "write `vendors`",
        f"-- cann_version: 8\n{ALWAYS}": "expected a bound",
    }
    rules = {f"bad{i}": sql for i, sql in enumerate(causes)}
    results = judge(rules | {"good": f"-- note: a comment\n-- Vendor: says so\n{ALWAYS}"})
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


@pytest.mark.parametrize(
    "source",
    ["steps", "steps JOIN captures USING (capture)", "steps /* the host's */, runs AS r(j, n)"],
)
def test_a_run_rule_gets_run_from_any_table_or_by_joining_captures(rule_results, source):
    rule = f"-- scope: run\nSELECT run, count(*) AS evidence FROM {source} GROUP BY run; -- done"
    results = rule_results(
        "run",
        Settings(own_rules={"own": rule}),
        captures=[{"run": 7, "status": "loaded"}],
        runs=[{"run": 7}],
        steps=[{"step": 1}, {"step": 2}],
    )
    assert [(r["run"], r["reason"]) for r in results if r["rule"] == "own"] == [(7, "2")]


def test_run_in_a_subquery_is_that_of_the_subquerys_table(rule_results):
    steps_of_run = "SELECT count(*) FROM steps WHERE run = r.run"
    rule = f"-- scope: run\nSELECT run, ({steps_of_run}) AS evidence FROM runs AS r"
    results = rule_results(
        "run",
        Settings(own_rules={"own": rule}),
        captures=[{"capture": str(run), "run": run, "status": "loaded"} for run in (1, 2)],
        runs=[{"run": 1}, {"run": 2}],
        steps=[{"capture": capture} for capture in "112"],
    )
    assert {r["run"]: r["reason"] for r in results if r["rule"] == "own"} == {1: "2", 2: "1"}


def test_a_rule_that_is_too_deep_to_look_through_still_runs(judge):
    evidence = " || ".join(["'x'"] * 400)
    (row,) = judge({"own": f"SELECT capture, {evidence} AS evidence FROM _captures"})["own"]
    assert row["evidence"] == "x" * 400
