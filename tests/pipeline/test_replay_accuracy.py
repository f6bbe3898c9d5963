"""On seeded random jobs, a fault is priced at what the same job gains without it."""

from dataclasses import replace
from random import Random

import pytest
from support import load, rows
from support.replay import UNACCOUNTED

import rankhouse
from rankhouse.synthetic import Cluster, step_lengths_ns, write_cluster

FAULTS = ("card", "host", "loader", "one step", "op type", "link", "experts")
SEEDS = range(2 * len(FAULTS))


def planted(seed):
    """Give a healthy job, its fault, the finding on that, and the `whatif` that mends it."""
    random, kind = Random(seed), FAULTS[seed % len(FAULTS)]
    stages, shards = random.choice([(1, 1), (1, 2), (2, 1), (2, 2), (4, 1)])
    schedule = random.choice(["gpipe", "1f1b", "1f1b"])
    experts = 2 if kind == "experts" else random.choice([1, 2])
    healthy = Cluster(
        seed=seed,
        start_ns=Cluster.start_ns + seed * 3600 * 10**9,
        ranks=stages * shards * (4 if stages * shards == 1 else 2),
        ranks_per_host=2,
        pipeline_stages=stages,
        pipeline_schedule=schedule,
        pipeline_chunks=random.choice([1, 2]) if schedule == "1f1b" and stages > 1 else 1,
        tensor_parallel=shards,
        mc2=shards > 1 and random.random() < 0.5,
        expert_parallel=experts,
        dispatch_kernels=experts > 1 and kind != "link" and random.random() < 0.5,
        overlap_gradients=random.random() < 0.7,
        clock_skew_ns=10**9,
        end_spread_ns=40_000,
        counters=None,
    )
    rank, factor = random.randrange(healthy.ranks), random.uniform(1.3, 1.8)
    loads = {0: (1.6, 0.4), shards: (0.4, 1.6)}
    return (
        healthy,
        *{
            "card": ({"slow_compute": {rank: factor}}, ("straggler", [rank]), {"ranks": rank}),
            "host": (
                {"slow_compute": {0: factor, 1: factor}},
                ("straggler", [0, 1]),
                {"ranks": "0,1"},
            ),
            "loader": ({"slow_host": {rank: 300 * 10**6}}, ("data_loader", [rank]), None),
            "one step": (
                {"slow_compute": {rank: 2}, "fault_steps": {rank: {11}}},
                ("straggler", [rank]),
                None,
            ),
            "op type": ({"slow_ops": {"MatMulV3": factor}}, None, {"op_type": "MatMulV3"}),
            "link": ({"slow_link": {(0, 1): 4}}, ("slow_link", [0]), None),
            "experts": ({"expert_load": loads}, ("expert_imbalance", []), None),
        }[kind],
        factor,
    )


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    root = tmp_path_factory.mktemp("accuracy")
    for seed in SEEDS:
        healthy, fault, *_ = planted(seed)
        write_cluster(root / "job", replace(healthy, **fault))
    assert load(root / "job", root / "warehouse").ok
    return root / "warehouse"


@pytest.mark.parametrize("seed", SEEDS)
def test_the_saving_is_within_5_percent_of_the_truth(found, seed):
    healthy, fault, finding, selection, factor = planted(seed)
    with_it, without = (
        sum(step_lengths_ns(job).values()) / job.steps
        for job in (replace(healthy, **fault), healthy)
    )
    truth, run = pytest.approx(with_it - without, rel=0.05), seed + 1
    replayed = "SELECT bool_and(trusted), avg(replayed_ns) FROM replays WHERE run = ?"
    assert rows(found, replayed, run) == [(True, pytest.approx(with_it, rel=0.02))]

    costs = "SELECT ranks, cost_ns FROM findings WHERE run = ? AND rule = ?"
    if finding:
        assert rows(found, costs, run, finding[0]) == [(finding[1], truth)]
    if not finding or finding[0] not in ("straggler", "data_loader"):
        assert rows(found, costs, run, "straggler") == []
    if selection:
        assert rankhouse.whatif(f"job@{run}", found, speedup=factor, **selection).saving_ns == truth


def test_a_host_is_named_if_all_its_ranks_are_slow_and_counts_as_a_repeat(found):
    sql = (
        "SELECT run - 1 FROM findings WHERE evidence LIKE 'Ranks 0, 1 (all of host node0) compute%'"
    )
    assert sorted(rows(found, sql)) == [(1,), (8,)]
    repeats = "SELECT min(straggling_runs) FROM repeat_stragglers WHERE host = 'node0'"
    assert rows(found, repeats)[0][0] >= 2


def test_the_schedules_own_share_is_that_of_the_planted_layout(found):
    sql = "SELECT run - 1, evidence FROM findings WHERE rule = 'pipeline_bubble'"
    bubbles = rows(found, sql)
    assert len(bubbles) >= 3
    for seed, evidence in bubbles:
        job = planted(seed)[0]
        stages, passes = job.pipeline_stages, job.micro_batches * job.pipeline_chunks
        assert f"idles a stage for {(stages - 1) / (passes + stages - 1):.1%}" in evidence


def test_the_parts_add_up(found):
    assert rows(found, UNACCOUNTED) == []


def test_faster_kernels_give_nothing_where_the_host_is_the_limit(tmp_path, warehouse):
    slow_hosts = Cluster(ranks=1, layers=4, slow_launch={0: 200})
    write_cluster(tmp_path / "job", slow_hosts)
    load(tmp_path / "job", warehouse)
    faster = replace(slow_hosts, slow_compute={0: 0.5})
    before, after = (sum(step_lengths_ns(job).values()) / 3 for job in (slow_hosts, faster))
    ((computing_ns,),) = rows(warehouse, "SELECT computing_ns FROM runs")
    assert before - after < 0.1 * computing_ns
    assert rankhouse.whatif("job", warehouse, speedup=2).saving_ns < 0.1 * computing_ns


def test_a_rank_whose_capture_failed_is_not_called_unprofiled(tmp_path, warehouse):
    captures = write_cluster(tmp_path / "job", Cluster(layers=1, slow_compute={2: 1.5}))
    for database in captures[2].glob("*/*.db"):
        database.write_bytes(b"not a database" * 100)
    load(tmp_path / "job", warehouse)
    causes = "SELECT rank, cause FROM stragglers WHERE cause IS NOT NULL"
    assert rows(warehouse, causes) == [(2, "failed_to_load")]
    ((evidence,),) = rows(warehouse, "SELECT evidence FROM findings WHERE rule = 'straggler'")
    assert evidence.startswith("Rank 2 failed to load, but the others wait")
