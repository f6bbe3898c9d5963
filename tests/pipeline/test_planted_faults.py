"""Faults planted in generated clusters with skewed host clocks are found and named."""

from dataclasses import replace

import pytest
from support import load, query, rows
from support.replay import LAYOUT_RULES

from rankhouse.synthetic import Cluster, simulate, write_cluster

SIZES = (2, 8, 64)
MS = 10**6


def healthy(ranks):
    return Cluster(
        ranks=ranks,
        steps=2 if ranks == 64 else 3,
        layers=1,
        noise=0.05,
        seed=ranks,
        ranks_per_host=min(8, ranks // 2),
        clock_skew_ns=2000 * MS,
    )


def faults(ranks):
    last = ranks - 1
    planted = {
        "healthy": {},
        "compute": {"slow_compute": {last: 1.3}},
        "host": {"slow_host": {1: 15 * MS}},
        "link": {"slow_link": {(0, 1): 3.0}},
    }
    if ranks > 2:
        planted["two"] = {"slow_compute": {2: 1.4, last: 1.25}}
    if ranks == 8:
        planted |= {
            "unseen": {"slow_compute": {6: 1.4}, "unprofiled": (6,), "metadata": False},
            "pipeline": {"pipeline_stages": 2},
            "stages": {"pipeline_stages": 2, "stage_load": (1, 1.5), "ranks_per_host": 2},
            "a stage's host": {"pipeline_stages": 2, "stage_load": (1, 1.5)},
            "in a stage": {"pipeline_stages": 2, "slow_compute": {1: 1.3}},
        }
    return {name: replace(healthy(ranks), **fault) for name, fault in planted.items()}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    root = tmp_path_factory.mktemp("faults")
    for ranks in SIZES:
        for name, cluster in faults(ranks).items():
            write_cluster(root / "jobs" / f"{name} {ranks}", cluster)
    write_cluster(root / "jobs/text 8", faults(8)["two"], "text", trace=False)
    write_cluster(root / "jobs/level0 8", replace(faults(8)["two"], level=0))
    assert load(root / "jobs", root / "warehouse").ok
    return root / "warehouse"


def causes(warehouse, job):
    sql = "SELECT rank, cause FROM stragglers WHERE job = ? AND cause IS NOT NULL"
    return dict(rows(warehouse, sql, job))


def named(warehouse, job, rule):
    sql = "SELECT rank FROM findings WHERE job = ? AND rule = ?"
    return {rank for (rank,) in rows(warehouse, sql, job, rule)}


def test_skewed_clocks_do_not_split_a_run(found):
    assert rows(found, "SELECT DISTINCT run FROM captures") == [(1,)]


@pytest.mark.parametrize("job", [*(f"healthy {ranks}" for ranks in SIZES), "pipeline 8"])
def test_a_healthy_noisy_cluster_raises_no_fault(found, job):
    assert causes(found, job) == {}
    high = rows(found, "SELECT rule FROM findings WHERE job = ? AND priority = 'high'", job)
    assert {rule for (rule,) in high} <= set(LAYOUT_RULES)
    assert rows(found, "FROM link_health WHERE job = ? AND slow", job) == []


@pytest.mark.parametrize("ranks", SIZES)
@pytest.mark.parametrize("fault", ["compute", "host"])
def test_a_slow_rank_is_named_with_its_cause(found, ranks, fault):
    job, slow = f"{fault} {ranks}", ranks - 1 if fault == "compute" else 1
    assert causes(found, job) == {slow: fault}
    assert named(found, job, "straggler") == {slow}
    sql = "SELECT arg_max(rank, wait_caused_ns) FROM stragglers WHERE job = ?"
    assert rows(found, sql, job) == [(slow,)]


def test_a_slow_host_costs_what_was_planted(found):
    (finding,) = query(found, "FROM findings WHERE job = 'host 8' AND rule = 'straggler'")
    assert (finding["priority"], finding["cost_ns"]) == ("high", pytest.approx(15 * MS, rel=0.1))
    sql = "SELECT arg_max(cause, total_ns) FROM idle_time WHERE job = 'host 8' AND rank = 1"
    assert rows(found, sql) == [("data_loader",)]


@pytest.mark.parametrize("ranks", SIZES)
def test_a_slow_link_is_named_and_blames_no_rank(found, ranks):
    job = f"link {ranks}"
    assert rows(found, "SELECT rank, dst_rank FROM link_health WHERE job = ? AND slow", job) == [
        (0, 1)
    ]
    assert named(found, job, "slow_link") == {0}
    assert causes(found, job) == {}


@pytest.mark.parametrize(
    ("job", "last"), [("two 8", 7), ("two 64", 63), ("text 8", 7), ("level0 8", 7)]
)
def test_two_stragglers_do_not_hide_each_other(found, job, last):
    assert causes(found, job) == {2: "compute", last: "compute"}


def test_a_straggler_without_a_capture_is_named(found):
    assert causes(found, "unseen 8") == {6: "not_profiled"}


def test_ranks_are_compared_within_their_stage(found):
    assert causes(found, "stages 8") == dict.fromkeys(range(4, 8), "stage_imbalance")
    assert causes(found, "a stage's host 8") == dict.fromkeys(range(4, 8), "compute")
    assert named(found, "in a stage 8", "straggler") == {1}


def test_the_last_arriver_of_each_collective_is_the_simulated_one(found):
    truth = {op.name: op.last_arriver for op in simulate(faults(8)["two"])[0].communication_ops}
    assert dict(rows(found, "SELECT name, last_rank FROM collectives WHERE job = 'two 8'")) == truth


def test_flops_are_the_simulated_ones(found):
    truth = sum(kernel.flops or 0 for kernel in simulate(healthy(2))[0].kernels)
    sql = "SELECT sum(flops) FROM mfu WHERE job = 'healthy 2' AND rank = 0"
    assert rows(found, sql) == [(pytest.approx(truth),)]


def test_a_device_that_straggles_in_several_jobs_is_listed(found):
    (device,) = query(found, "FROM repeat_stragglers WHERE list_contains(jobs, 'compute 64')")
    assert (device["device_id"], device["jobs"]) == (63 % 8, ["compute 64", "two 64"])


def test_parts_add_up_in_every_step(found):
    assert rows(
        found,
        """SELECT DISTINCT
            step_ns = coalesce(preparing_ns, 0) + computing_ns + exposed_communication_ns + free_ns
                + coalesce(tail_ns, 0),
            (free_ns, preparing_ns + free_ns + coalesce(tail_ns, 0)) = (
                SELECT (sum(free_ns), sum(total_ns)) FROM idle_time AS i
                WHERE (i.capture, i.step) = (s.capture, s.step)
            )
        FROM step_breakdown AS s""",
    ) == [(True, True)]
