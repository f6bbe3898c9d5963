"""The questions that status, the report and Prefect share."""


def test_the_latest_run_is_the_last_that_has_steps_or_else_the_last(run_transform):
    runs = [("a", 1, 10), ("a", 2, 10), ("a", 3, None), ("b", 1, None), ("b", 2, None)]
    given = [{"job": job, "run": run, "step_ns": step_ns} for job, run, step_ns in runs]
    found = run_transform("latest_runs", "job, run, runs", runs=given)
    assert sorted(found) == [("a", 2, 3), ("b", 2, 2)]


def test_a_rule_is_placed_by_its_costliest_finding_and_lists_all_its_ranks(run_transform):
    names = ("run", "rule", "rank", "priority", "cost_ns", "evidence")
    findings = [
        (1, "loader", 3, "low", 1, "minor"),
        (1, "loader", 5, "high", 9, "major"),
        (1, "link", 2, "high", 20, "slow"),
        (1, "summary", None, "low", None, "unpriced"),
        (1, "cache", 0, "low", 2, "cheap"),
        (2, "loader", 0, "low", 1, "later"),
    ]
    given = [dict(zip(names, finding, strict=True)) for finding in findings]
    found = run_transform("top_findings", "run, place, rule, rank, ranks, evidence", findings=given)
    assert sorted(found) == [
        (1, 1, "link", 2, [2], "slow"),
        (1, 2, "loader", 5, [3, 5], "major"),
        (1, 3, "cache", 0, [0], "cheap"),
        (1, 4, "summary", None, [], "unpriced"),
        (2, 1, "loader", 0, [0], "later"),
    ]
