"""The rules of msprof's task_time, and the defects of the vendor's that are not repeated."""

import stat

import pytest
from support.prof_folders import (
    BEGIN_MONOTONIC_NS,
    BEGIN_NS,
    BEGIN_US,
    NO_ID,
    Cases,
    kernel,
    launch,
    memory_copy,
    task,
    write_device,
    write_start_info,
)

from rankhouse.synthetic import Cluster, write_cluster

CASES = Cases()
given = CASES.given
START = f"start_ns - {BEGIN_NS}"


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    return CASES.load(tmp_path_factory.mktemp("tasks"))


@pytest.fixture
def case(loaded, request):
    return loaded[request.node.name]


@given(AscendTask=[task(1), task(1, context=1), task(1, context=2), task(2)])
def test_t1_an_ffts_group_is_stored_but_not_listed(case):
    assert case.select("task_id, context_id, group_kind", "tasks") == [
        (1, 1, "ffts"),
        (1, 2, "ffts"),
        (1, None, "ffts"),
        (2, None, "regular"),
    ]
    assert case.select("task_id", "task_summary") == [(2,)]


@given(
    AscendTask=[task(1), task(2), task(3), task(4)],
    TaskInfo=[kernel(1, "Add"), kernel(2, "Mul"), kernel(3, "Sub")],
    HostTask=[launch(1, "N/A"), launch(2, ""), launch(3, "sub_fp16"), launch(4, "N/A")],
)
def test_t2_a_launch_without_a_name_does_not_hide_the_graphs(case):
    names = case.select("kernel_name", "task_summary", "task_id")
    assert names == [("Add-op",), ("Mul-op",), ("sub_fp16",), (None,)]


@given(
    clock=(1692340024324979, 56579931060630), AscendTask=[task(1) | {"start_time": 56579931060630}]
)
def test_t3_a_task_at_the_beginning_starts_exactly_then(case):
    assert case.select("start_ns", "task_summary") == [(1692340024324979000,)]


@given(
    clock=(990_000, BEGIN_MONOTONIC_NS),
    AscendTask=[task(1, start=20_000_000), task(2, start=5_000_000)],
)
def test_t4_times_compare_as_numbers_whatever_their_digits(case):
    listed = case.select("task_id, start_ns", "task_summary", "start_ns")
    assert listed == [(2, 995_000_000), (1, 1_010_000_000)]


@given(
    AscendTask=[task(1, start=5000)],
    TsMemcpyCalculation=[
        memory_copy(7, 9000, 500),
        memory_copy(8, -9000, 500),
        memory_copy(1, 1000, 250),
    ],
)
def test_t5_memory_copies_are_filtered_and_ordered_like_any_task(case):
    columns = f"kernel_name, kernel_type, {START}, duration_ns"
    assert case.select(columns, "task_summary", "start_ns") == [
        ("MemcopyAsync", "other", 1000, 250),
        (None, "KERNEL_AICORE", 5000, 10),
        ("MemcopyAsync", "other", 9000, 500),
    ]


@given(AscendTask=[], TsMemcpyCalculation=[memory_copy(7, 9000, 500)])
def test_t5_memory_copies_survive_without_other_tasks(case):
    assert case.select(f"task_id, {START}", "task_summary") == [(7, 9000)]


@given(
    AscendTask=[task(1), task(1, batch=1, context=3)],
    TaskInfo=[kernel(1, "Add"), kernel(1, "Mul", batch=1, context=3)],
)
def test_t6_all_four_ids_are_kept(case):
    columns = "stream_id, task_id, batch_id, context_id, kernel_name"
    assert case.select(columns, "task_summary") == [
        (2, 1, 0, None, "Add-op"),
        (2, 1, 1, 3, "Mul-op"),
    ]


def state_of(folder):
    return {
        path: (stat.S_IMODE(path.stat().st_mode), path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


STATE_BEFORE = {}


def without_ascend_task(folder, rank):
    write_device(folder, rank, TsMemcpyCalculation=[memory_copy(7, 0, 500)])
    (folder / "device_0/sqlite/memory_copy.db").chmod(0o444)
    STATE_BEFORE.update(state_of(folder))


@given(without_ascend_task)
def test_t7_reading_changes_no_mode_and_creates_no_file(case):
    assert case.select("task_id", "task_summary") == [(7,)]
    assert state_of(case.folder) == STATE_BEFORE


@given(AscendTask=[task(1), task(2)], HostTask=[launch(1, "lost", contexts=""), launch(2, "kept")])
def test_t8_a_launch_without_contexts_is_skipped_and_reported(case):
    assert case.select("kernel_name", "task_summary", "task_id") == [(None,), ("kept",)]
    assert "runtime.db: HostTask loses 1 of its rows" in case.problems
    assert "stream 2, task 1" in case.problems


@given(
    AscendTask=[task(1, 0, 30), task(1, 5, 20, context=0), task(2, 100), task(2, 200)],
    TaskInfo=[kernel(1, "Attention", core="MIX_AIC", context=0), kernel(2, "Add", index=0)],
)
def test_a_mix_kernel_counts_once_and_each_replay_counts(case):
    expected = [(1, 5, 20), (2, 100, 10), (2, 200, 10)]
    assert case.select(f"task_id, {START}, duration_ns", "task_summary") == expected
    assert case.select(f"task_id, {START}, duration_ns", "kernel_details") == expected


@given(AscendTask=[task(1, -11), task(2, -10), task(3, -5), task(4, 0, 0), task(5, 10**12)])
def test_a_task_is_listed_unless_it_ended_before_the_beginning(case):
    listed = case.select(f"task_id, {START}", "task_summary")
    assert listed == [(2, -10), (3, -5), (4, 0), (5, 10**12)]


@given(AscendTask=[task(1, device="UNKNOWN", context=1), task(1), task(2, device=None)])
def test_a_task_that_the_device_never_saw_joins_no_group(case):
    assert case.select("task_id, context_id", "task_summary") == [(1, None)]
    assert "launched 2 tasks that the device never saw" in case.problems


@given(
    AscendTask=[task(1, context=0), task(2)],
    HostTask=[
        launch(1, "later", contexts=f"0,{NO_ID}", timestamp=9),
        launch(1, "earlier", contexts="0", timestamp=1),
        launch(2, "other device's", device=1),
    ],
    TaskInfo=[kernel(2, "First"), kernel(2, "Last"), kernel(2, "Foreign", device=1)],
)
def test_the_latest_row_of_the_own_device_names_a_task(case):
    assert case.select("kernel_name", "task_summary", "task_id") == [("later",), ("Last-op",)]


NUMERIC_TYPES = [task(code, host="UNKNOWN", device=str(code)) for code in (1, 9, 20, 99)]


def types_of(case):
    return [name for (name,) in case.select("kernel_type", "task_summary", "task_id")]


@given(AscendTask=[*NUMERIC_TYPES, task(100, host="FFTS_PLUS", device="7")])
def test_numeric_types_on_the_910b(case):
    assert types_of(case) == ["AI_CPU", "VQ6_SQE", "C_CORE_SQE", "Other", "7"]


@given(platform="15", AscendTask=NUMERIC_TYPES)
def test_numeric_types_on_the_950(case):
    assert types_of(case) == ["AIV_SQE", "UBDMA", "CONDITION_SQE", "Other"]


@given(platform="4", AscendTask=NUMERIC_TYPES)
def test_numeric_types_on_the_310p(case):
    assert types_of(case) == ["AI_CPU", "SDMA_SQE", "Other", "Other"]


@given(platform="1", AscendTask=NUMERIC_TYPES)
def test_numeric_types_on_the_910a(case):
    assert types_of(case) == ["Other"] * 4


@given(
    AscendTask=[task(1), task(2), task(3, host=""), task(4, host="", device="")],
    TaskInfo=[kernel(1, "", name="", core=""), kernel(2, None, name="kept", core=None)],
)
def test_an_empty_name_or_type_is_missing_and_loses_no_row(case):
    assert case.select("kernel_name, kernel_type", "task_summary", "task_id") == [
        (None, "KERNEL_AICORE"),
        ("kept", "KERNEL_AICORE"),
        (None, "AI_CORE"),
        (None, None),
    ]
    assert case.select("task_id, name", "kernel_details") == [(1, None), (2, "kept")]


@given(
    clock=(BEGIN_US, 0),
    AscendTask=[task(1) | {"start_time": 2**54 + 1}, task(2) | {"start_time": 1000.75}],
)
def test_integer_and_fractional_starts_share_a_column_without_loss(case):
    assert case.select(START, "task_summary", "task_id") == [(2**54 + 1,), (1001,)]


def with_the_hosts_clock(folder, rank):
    (write_device(folder, rank, AscendTask=[task(1)]) / "start_info.0").unlink()
    write_start_info(folder / "host/start_info", BEGIN_US + 7)


@given(with_the_hosts_clock)
def test_the_hosts_start_info_stands_in_for_the_devices(case):
    assert case.select(START, "task_summary") == [(7000,)]


def with_other_clocks(folder, rank):
    own = write_device(folder, rank, AscendTask=[task(1)])
    for path in (folder / "host/start_info", own / "start_info.1", own / "start_info"):
        write_start_info(path, BEGIN_US + 7)


@given(with_other_clocks)
def test_the_devices_own_start_info_comes_first(case):
    assert case.select(START, "task_summary") == [(0,)]


def in_both_forms(folder, _):
    for form in ("db", "text"):
        write_cluster(folder / form, Cluster(ranks=1, steps=1, layers=1), form)
    (trace,) = folder.rglob("trace_view.json")
    trace.write_text(trace.read_text().replace('"AI_VECTOR_CORE"', '"AI_CORE"'))


@given(in_both_forms)
def test_a_traces_tasks_take_their_core_type_from_the_kernel_csv(case):
    joined = "(FROM task_summary JOIN captures USING (capture) WHERE kernel_name NOTNULL)"
    types = case.select("format, kernel_name, kernel_type", joined)
    db, text = ({row[1:] for row in types if row[0] == form} for form in ("db", "text"))
    assert "AI_VECTOR_CORE" in {kernel_type for _, kernel_type in text}
    assert db <= text
