"""Operations counted by the hardware, without the defects of the vendor's sums."""

from collections import Counter

import pytest
from support import load, rows
from support.exporting import export
from support.prof_folders import (
    NO_ID,
    Cases,
    counters,
    kernel,
    old_counters,
    task,
    write_cluster_import,
    write_device,
)

from rankhouse.synthetic import Cluster, simulate, write_cluster, write_msprof_cluster

CASES = Cases()
given = CASES.given
M = 10**6


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    return CASES.load(tmp_path_factory.mktemp("fops"))


@pytest.fixture
def case(loaded, request):
    return loaded[request.node.name]


def by_type(case):
    return case.select("iteration_id, op_type, op_count, fops", "cluster_fops")


def report(case, **filters):
    totals, details = export(case.warehouse, "fops", "job", rank=case.rank, **filters).content
    return totals["total_fops_info"], details["details"]


def imported(ends, model=1, **tables):
    """A device whose cluster root lists iterations that end at these times."""
    return lambda folder, rank: write_cluster_import(
        write_device(folder, rank, **tables), rank, ends, model
    )


def one_iteration(*counted):
    """An old chip's export of iteration 1, with a task for each op type and row of counters."""
    numbers = range(len(counted))
    return {
        "platform": "1",
        "task_time": [task(number, 100 * number, index=1) for number in numbers],
        "ge_summary": [kernel(number, counted[number][0]) for number in numbers],
        "ai_core_metrics": [old_counters(number, *counted[number][1:]) for number in numbers],
    }


REUSED_ID = [kernel(1, "MatMul"), kernel(1, "Add", batch=1)]
EACH_ONCE = [(1, "Add", 1, 1 * M), (1, "MatMul", 1, 3 * M)]


@given(
    task_time=[task(1, 0, index=1), task(1, 100, batch=1, index=1)],
    ge_summary=REUSED_ID,
    ai_core_metrics=[counters(1, 0, 1 * M, batch=1), counters(1, 3 * M)],
)
def test_f1_a_reused_task_id_is_told_apart_by_its_batch(case):
    assert by_type(case) == EACH_ONCE
    assert case.select("share", "cluster_fops") == [(0.25,), (0.75,)]


@given(
    platform="1",
    task_time=[task(1, 100, batch=1, index=1), task(1, 0, index=1)],
    ge_summary=REUSED_ID[::-1],
    ai_core_metrics=[old_counters(1, 3 * M), old_counters(1, 0, 1 * M)],
)
def test_f1_without_a_batch_repeats_pair_in_execution_order(case):
    assert by_type(case) == EACH_ONCE


@given(
    task_time=[task(1, 100 * lap, index=lap) for lap in (1, 2, 3)],
    ge_summary=[kernel(1, "MatMul")],
    ai_core_metrics=[counters(1, lap * M, start=100 * lap) for lap in (2, 3, 1)],
)
def test_counters_that_are_stored_out_of_order_pair_by_their_times(case):
    assert by_type(case) == [(lap, "MatMul", 1, lap * M) for lap in (1, 2, 3)]


@given(
    task_time=[task(1, index=1), task(1, 1, context=1, index=1), task(1, 2, context=2, index=1)],
    ge_summary=[kernel(1, "MatMul", context=1), kernel(1, "Add", context=2)],
    ai_core_metrics=[counters(1, 0, 1 * M, context=2), counters(1, 3 * M, context=1)],
)
def test_f1_sub_tasks_are_told_apart_by_their_context(case):
    assert by_type(case) == EACH_ONCE


@given(
    task_time=[task(1, context=1, index=1), task(2, 100, context=2, index=1)],
    ge_summary=[kernel(1, "MatMul", context=1), kernel(2, "Add", context=2)],
    ai_core_metrics=[counters(1, 3 * M, context="N/A"), counters(2, 0, 1 * M, context="N/A")],
)
def test_counters_whose_context_is_text_pair_by_their_other_ids(case):
    assert by_type(case) == EACH_ONCE


@given(
    platform="1",
    task_time=[
        task(1, 0, batch=0, index=1, device="AI_CPU"),
        task(1, 100, batch=1, index=1),
        task(1, 200, batch=2, index=1),
        task(2, 300, index=1),
    ],
    ge_summary=[
        kernel(1, "GetNext", core="AI_CPU"),
        kernel(1, "MatMul", batch=2),
        kernel(2, "Add", core=None),
    ],
    ai_core_metrics=[old_counters(1, 9 * M), old_counters(1, 3 * M), old_counters(2, 1 * M)],
)
def test_f1_laps_without_counters_or_description_shift_no_others(case):
    assert by_type(case) == EACH_ONCE
    assert "leaves out 1 row of counters" in case.problems


@given(
    task_time=[task(1, 0, index=1), task(1, 100, index=2), task(2, 200, index=2, model=5)],
    ge_summary=[kernel(1, "MatMul", index=0), kernel(2, "Add", index=0, model=5)],
    ai_core_metrics=[counters(1, 1), counters(1, 2), counters(2, 4)],
)
def test_f2_each_model_and_iteration_has_only_its_own_tasks(case):
    totals = case.select("model_id, iteration_id, fops", "fops_totals")
    assert totals == [(1, 1, 1), (1, 2, 2), (5, 2, 4)]
    names = export(case.warehouse, "fops", "job", rank=case.rank, iteration=2).names
    assert names == [f"fops_{case.rank}_1_2.json", f"fops_{case.rank}_5_2.json"]


ENDS = (1000, 2000, 3000)
REPLAYS = [task(1, start) for start in (500, 1500, 2500)]
STATIC = [kernel(1, "MatMul", index=0)]
PER_REPLAY = [(1, "MatMul", 1, 10), (2, "MatMul", 1, 20), (3, "MatMul", 1, 30)]


@given(
    imported(
        ENDS,
        AscendTask=REPLAYS,
        task_time=REPLAYS,
        TaskInfo=STATIC,
        ai_core_metrics=[counters(1, start // 100 + 5, start=start) for start in (2500, 500, 1500)],
    )
)
def test_f2_a_replayed_static_graph_is_split_by_the_steps_ends(case):
    assert by_type(case) == PER_REPLAY


@given(
    imported(
        ENDS,
        model=NO_ID,
        AscendTask=[task(1, 1500, model=NO_ID), task(2, 9000, model=NO_ID)],
        TaskInfo=[kernel(1, "Add", model=NO_ID), kernel(2, "Late", model=NO_ID)],
        ai_core_metrics=[counters(1, 7), counters(2, 9)],
    )
)
def test_f2_work_without_a_model_has_steps_too(case):
    assert by_type(case) == [(2, "Add", 1, 7), (None, "Late", 1, 9)]
    exported = export(case.warehouse, "fops", "job", rank=case.rank)
    assert exported.names == [f"fops_{case.rank}_4294967295_2.json"]
    assert "outside every iteration are in no file" in exported.messages


@given(
    imported(
        ENDS,
        AscendTask=REPLAYS,
        TaskInfo=STATIC,
        ai_core_metrics=[counters(1, 10, start=500), counters(1, 30, start=2500)],
    )
)
def test_a_replay_that_lost_its_counters_costs_no_other_replay(case):
    assert by_type(case) == [PER_REPLAY[0], PER_REPLAY[2]]


@given(
    platform="1",
    AscendTask=REPLAYS,
    TaskInfo=STATIC,
    task_time=[task(1, 1500, index=2)],
    ge_summary=STATIC,
    ai_core_metrics=[old_counters(1, 20)],
)
def test_an_export_of_one_iteration_counts_that_iteration_of_the_whole_run(case):
    assert by_type(case) == [PER_REPLAY[1]]
    assert case.select("aic_cube_fops", "kernel_details", "start_ns") == [(None,), (20,), (None,)]


@given(
    platform="1",
    AscendTask=[task(1, 0, model=5), task(1, 100, batch=1), task(1, 200, batch=1)],
    TaskInfo=[kernel(1, "Init", model=5), kernel(1, "MatMul", batch=1, index=0)],
    task_time=[task(1, 100, batch=1, index=1), task(1, 200, batch=1, index=2)],
    ai_core_metrics=[old_counters(1, 10), old_counters(1, 20)],
)
def test_an_export_of_one_model_gives_no_counters_to_another(case):
    assert by_type(case) == PER_REPLAY[:2]


@given(
    platform="1",
    ge_summary=[row | {"index_id": 1} for row in REUSED_ID],
    ai_core_metrics=[old_counters(1, 3 * M), old_counters(1, 0, 1 * M), old_counters(9, 5)],
)
def test_counters_without_task_times_still_give_fops(case):
    assert by_type(case) == EACH_ONCE
    assert case.select("status", "captures") == [("partial",)]
    assert "leaves out 1 row of counters" in case.problems


@given(
    imported(
        ENDS,
        platform="1",
        task_time=[],
        ge_summary=STATIC,
        ai_core_metrics=[old_counters(1, fops) for fops in (10, 20, 30)],
    )
)
def test_without_task_times_replays_pair_with_iterations_in_order(case):
    assert by_type(case) == PER_REPLAY


@given(imported(ENDS, ge_summary=STATIC, ai_core_metrics=[counters(1, 20, start=1500)]))
def test_without_task_times_the_counters_own_time_gives_the_iteration(case):
    assert by_type(case) == [PER_REPLAY[1]]


@given(imported(ENDS, ge_summary=STATIC, ai_core_metrics=[counters(1, 20)]))
def test_an_iteration_that_nothing_gives_is_not_guessed(case):
    assert by_type(case) == [(-1, "MatMul", 1, 20)]


@given(**one_iteration(("MatMul", 10**9, 0, 1000)))
def test_f3_the_speed_is_in_tflops(case):
    assert case.select("total_time_ns, tflops", "fops_totals") == [(1_000_000, 1.0)]
    assert report(case)[0]["total_fops_speed"] == 1.0


@given(
    task_time=[task(1, 0, 30, index=1), task(1, 5, 20, context=0, index=1)],
    ge_summary=[kernel(1, "Attention", core="MIX_AIC", context=0)],
    ai_core_metrics=[counters(1, 300, 50, us=(4, 6.5), context=0)],
)
def test_f4_a_mix_kernel_on_the_910b_counts_both_sides_and_the_longer_time(case):
    assert case.select("op_count, fops, total_time_ns", "fops_totals") == [(1, 350, 6500)]


@given(
    platform="15",
    task_time=[task(1, index=1)],
    ge_summary=STATIC,
    ai_core_metrics=[{k: v for k, v in counters(1, 300).items() if "vector_fops" not in k}],
)
def test_f4_the_950_counts_cube_operations_alone(case):
    assert by_type(case) == [(1, "MatMul", 1, 300)]
    assert case.problems == ""


@given(
    **one_iteration(
        *((f"Big{number:02}", 52_410) for number in range(19)),
        *((f"Small{number}", 42) for number in range(100)),
    )
)
def test_f5_the_share_of_other_is_rounded_once(case):
    _, details = report(case)
    assert [name for (name,) in details] == [*(f"Big{n:02}" for n in range(19)), "other"]
    assert details[-1] == {"other": {"fops_ratio": 0.42, "op_count": 100, "fops": 0.0042}}
    assert len(by_type(case)) == 119


@given(lambda folder, _: write_device(folder, device=6, **one_iteration(("Add", 5))))
def test_f6_without_a_rank_id_the_device_id_reaches_it(case):
    assert case.select("rank, rank_source", "captures") == [(6, "device_id")]
    assert export(case.warehouse, "fops", "job", rank=6).names == ["fops_6_1_1.json"]


@given(**one_iteration(("Cast", 0), ("Cast", 0)))
def test_f7_zero_fops_keep_their_time_and_count(case):
    assert case.select("fops, share", "cluster_fops") == [(0, None)]
    totals, details = report(case)
    assert (totals["total_fops"], totals["total_time"], totals["total_op_count"]) == (0, 20, 2)
    assert details == [{"Cast": {"fops_ratio": None, "op_count": 2, "fops": 0}}]


@given(**one_iteration(("Add", 5), ("Mul", None), ("Sub", 3, None)))
def test_f7_a_null_count_is_skipped_and_reported(case):
    assert by_type(case) == [(1, "Add", 1, 5)]
    assert "2 kernels with a NULL fops counter" in case.problems


@given(task_time=[task(1)], ge_summary=STATIC)
def test_counters_that_were_chosen_but_are_absent_name_what_they_need(case):
    exported = export(case.warehouse, "fops", "job", rank=case.rank)
    assert exported.status == 1
    assert "--aic-mode=task-based" in exported.messages


@pytest.mark.parametrize("platform", ["1", "5", "15"])
def test_a_generated_cluster_whose_task_ids_wrap_gives_its_true_fops(generated, platform):
    warehouse, truth = generated
    query = "SELECT rank, iteration_id, op_type, fops FROM cluster_fops WHERE job = ?"
    assert {row[:3]: row[3] for row in rows(warehouse, query, platform)} == truth[platform]


PYTORCH = Cluster(ranks=1, steps=2, layers=1, counters="ArithmeticUtilization")


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    root = tmp_path_factory.mktemp("generated")
    truth = {
        platform: write_msprof_cluster(
            root / "jobs" / platform, 3, 2, 30, platform, load={1: 1.5}, task_id_limit=7
        )
        for platform in ("1", "5", "15")
    }
    for form in ("db", "text"):
        write_cluster(root / "jobs/pytorch" / form, PYTORCH, form, trace=False)
    load(root / "jobs", root / "warehouse", job_depth=1)
    return root / "warehouse", truth


def test_the_balance_names_the_rank_with_the_most_work(generated):
    warehouse, truth = generated
    by_rank = Counter()
    for (rank, iteration, _), fops in truth["5"].items():
        by_rank[rank] += fops * (iteration == 2)
    query = """
        SELECT ranks, fops, min_fops, max_fops, max_rank, imbalance FROM fops_balance
        WHERE job = '5' AND iteration_id = 2
    """
    imbalance = pytest.approx(3 * by_rank[1] / by_rank.total())
    assert rows(warehouse, query) == [
        (3, by_rank.total(), min(by_rank.values()), by_rank[1], 1, imbalance)
    ]


@pytest.mark.parametrize("form", ["db", "text"])
def test_in_a_pytorch_capture_a_step_is_the_iteration(generated, form):
    (timeline,) = simulate(PYTORCH)
    expected = Counter()
    for ran in timeline.kernels:
        fops = ran.counters["aic_cube_fops"] + ran.counters["aiv_vector_fops"]
        expected[None, ran.step, ran.op_type] += fops
    query = """
        SELECT model_id, iteration_id, op_type, fops FROM cluster_fops JOIN captures USING (capture)
        WHERE format = ?
    """
    assert {row[:3]: row[3] for row in rows(generated[0], query, form)} == expected
