"""Generated jobs with the settings of production clusters, against the generator's ground truth."""

from collections import defaultdict
from dataclasses import replace

import pytest
from support import cli, load, rows
from support.generated import collectives

from rankhouse.synthetic import Cluster, simulate_captures, write_cluster

US, MS, SECOND = 10**3, 10**6, 10**9
REAL = Cluster(
    ranks=4,
    steps=4,
    layers=1,
    ranks_per_host=2,
    clock_skew_ns=2 * SECOND,
    end_spread_ns=50 * US,
    rdma_sends=True,
    switched_links=True,
    own_op_indices=True,
    slow_compute={2: 1.4},
)
PIPELINE = replace(REAL, ranks=8, steps=2, pipeline_stages=4, pipeline_schedule="1f1b")
CLUSTERS = {
    "plain": REAL,
    "aiv": replace(REAL, hccl_expansion="aiv"),
    "aicpu": replace(REAL, hccl_expansion="aicpu"),
    "mindspore": replace(REAL, framework="mindspore"),
    "graph": replace(REAL, graph_mode=True),
    "late": replace(REAL, late_start={1: 1}),
    "unmarked": replace(REAL, unmarked={3}),
    "unmarked but one": replace(REAL, tensor_parallel=2, unmarked={1, 2, 3}),
    "no marks": replace(REAL, step_marks=False),
    "cut": replace(REAL, last_step_cut={1: 0.4}),
    "lost": replace(REAL, lost_rows={1: {11: 1}, 3: {10: 0.5}}),
    "mc2": replace(REAL, tensor_parallel=2, mc2=True),
    "experts": replace(REAL, expert_parallel=2, dispatch_kernels=True),
    "pipeline": PIPELINE,
    "interleaved": replace(PIPELINE, layers=2, pipeline_chunks=2, num_micro_batches=8),
    "pipeline at level 0": replace(PIPELINE, level=0),
    "send and receive": replace(PIPELINE, batch_p2p=False),
}
FORMS = ("db", "text")
IN_BOTH_FORMS = ("plain", "aiv", "aicpu", "mindspore", "graph", "unmarked", "cut", "lost")
JOBS = [(name, "db") for name in CLUSTERS] + [(name, "text") for name in IN_BOTH_FORMS]


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    root = tmp_path_factory.mktemp("clusters")
    for name, form in JOBS:
        write_cluster(root / "jobs" / f"{name} {form}", CLUSTERS[name], form)
    assert load(root / "jobs", root / "warehouse").ok
    return root / "warehouse"


@pytest.mark.parametrize(("name", "form"), JOBS)
def test_ops_are_matched_as_they_ran_and_only_the_slow_rank_is_blamed(loaded, name, form):
    job, timelines = f"{name} {form}", simulate_captures(CLUSTERS[name])
    ops = {id(op) for timeline in timelines for op in timeline.communication_ops}
    truth = [
        sorted((rank, op.start_ns) for rank, op in members.items())
        for members in collectives(timelines)
        if id(next(iter(members.values()))) in ops
    ]
    found = defaultdict(list)
    sql = """
        SELECT collective_id, op.rank, start_ns
        FROM collective_waits JOIN communication_ops AS op USING (job, capture, op_id)
        WHERE job = ? ORDER BY op.rank"""
    for collective, *member in rows(loaded, sql, job):
        found[collective].append(tuple(member))
    assert truth and sorted(found.values()) == sorted(truth)

    sql = "SELECT offset_ns FROM clock_offsets WHERE job = ? ORDER BY rank"
    skews = [each.clock_offset_ns - timelines[0].clock_offset_ns for each in timelines]
    assert [offset for (offset,) in rows(loaded, sql, job)] == pytest.approx(skews, abs=100 * US)
    sql = "SELECT rank, cause FROM stragglers WHERE job = ? AND is_culprit(cause)"
    assert rows(loaded, sql, job) == [(2, "compute")]


@pytest.mark.parametrize("form", FORMS)
def test_only_the_damaged_steps_are_incomplete(loaded, form):
    sql = "SELECT job, rank, step FROM steps WHERE NOT complete AND job LIKE ? ORDER BY ALL"
    assert rows(loaded, sql, f"% {form}") == [
        (f"cut {form}", 1, 13),
        (f"lost {form}", 1, 11),
        (f"lost {form}", 3, 10),
    ]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["aiv", "aicpu", "unmarked"])
def test_how_a_job_is_recorded_does_not_change_its_step(loaded, name, form):
    sql = "SELECT steps, step_ns, computing_ns, exposed_communication_ns FROM runs WHERE job = ?"
    (plain,) = rows(loaded, sql, f"plain {form}")
    assert rows(loaded, sql, f"{name} {form}") == [pytest.approx(plain, rel=0.01)]


@pytest.mark.parametrize("form", FORMS)
def test_every_kernel_of_a_graph_has_its_step(loaded, form):
    sql = "SELECT step, count(*) FROM kernel_details WHERE job = ? GROUP BY ALL ORDER BY ALL"
    assert rows(loaded, sql, f"graph {form}") == rows(loaded, sql, f"plain {form}")


def test_healthy_captures_get_no_warning(loaded):
    sql = """
        SELECT DISTINCT split_part(job, ' ', 1) FROM problems
        WHERE message NOT LIKE 'operator_memory.csv: its timestamps were rounded%'  -- MindSpore's
        ORDER BY 1"""
    assert rows(loaded, sql) == [("cut",), ("late",), ("lost",)]


def test_a_rank_without_a_complete_step_gets_no_all_clear(tmp_path, warehouse):
    write_cluster(tmp_path / "job", replace(REAL, steps=1, lost_rows={2: {10: 0.5}}))
    load(tmp_path / "job", warehouse)
    sql = "SELECT DISTINCT outcome, reason FROM checks WHERE rule = 'straggler'"
    assert rows(warehouse, sql) == [("skipped", "rank 2 has no complete step to compare")]
    cli("report", "job", "-o", tmp_path / "report.html", "-w", warehouse)
    page = (tmp_path / "report.html").read_text()
    assert "No step was recorded whole on rank 2" in page and "No profiled rank holds" not in page


def test_a_rank_that_missed_a_window_stays_with_its_own(tmp_path, warehouse):
    second = Cluster(ranks=3, steps=1, layers=1, step_marks=False, ranks_per_host=1)
    first = replace(second, start_ns=second.start_ns - 30 * SECOND, unprofiled=(0,))
    for window in (first, second):
        write_cluster(tmp_path / "job", window)
    load(tmp_path / "job", warehouse)
    sql = "SELECT list(rank ORDER BY rank) FROM captures GROUP BY run ORDER BY run"
    assert rows(warehouse, sql) == [([1, 2],), ([0, 1, 2],)]
