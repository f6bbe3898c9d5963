"""The ways in which msprof's files lie in a folder."""

import pytest
from support.prof_folders import (
    BEGIN_NS,
    BEGIN_US,
    NO_ID,
    Cases,
    kernel,
    task,
    write_device,
    write_table,
)

from rankhouse.synthetic import Cluster, simulate, write_cluster

CASES = Cases()
given = CASES.given
OUTPUT = "mindstudio_profiler_output"
EARLIER, LATER = 20250101000000, 20250102000000
TASK_TIME = "kernel_name,kernel_type,stream_id,task_id,task_time(us),task_start(us),task_stop(us)"
OP_SUMMARY = "Op Name,OP Type,Task Type,Task Start Time(us),Task Duration(us)"


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    return CASES.load(tmp_path_factory.mktemp("layouts"))


@pytest.fixture
def case(loaded, request):
    return loaded[request.node.name]


def write_csv(path, header, lines_by_device):
    """Device None stands for the old layout, which has no Device_id."""
    lines = [header if None in lines_by_device else f"Device_id,{header}"]
    for device, own in lines_by_device.items():
        lines += own if device is None else [f"{device},{line}" for line in own]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))


def write_task_time(path, tasks_by_device, kind="AI_CORE"):
    def line(number):
        return f"k{number},{kind},2,{number},1.0,{BEGIN_US + number}\t,{BEGIN_US + number + 1}\t"

    write_csv(path, TASK_TIME, {key: list(map(line, own)) for key, own in tasks_by_device.items()})


def csvs(**files):
    def build(folder, _):
        for name, tasks in files.items():
            write_task_time(folder / OUTPUT / f"task_time_{name.strip('_')}.csv", {0: tasks})

    return build


def listed(case):
    return case.select("device_id, task_id", "(FROM task_summary JOIN captures USING (capture))")


@given(csvs(**{f"slice_{n}_{EARLIER + n}": [n] for n in range(11)}))
def test_slices_with_different_timestamps_are_one_export(case):
    assert listed(case) == [(0, number) for number in range(11)]


@given(csvs(**{f"{EARLIER}": [1], f"{LATER}": [1, 2]}))
def test_only_the_newest_of_two_exports_is_read(case):
    assert listed(case) == [(0, 1), (0, 2)]


@given(csvs(**{f"slice_0_{EARLIER}": [1], f"slice_1_{EARLIER}": [2], f"slice_0_{LATER}": [3]}))
def test_an_older_exports_extra_slice_is_left_out(case):
    assert listed(case) == [(0, 3)]


@given(csvs(**{f"slice_0_{EARLIER}": [1], f"slice_2_{EARLIER}": [3]}))
def test_a_missing_slice_is_reported(case):
    assert listed(case) == [(0, 1), (0, 3)]
    assert "slices [1] of this export are missing" in case.problems


@given(lambda folder, _: write_task_time(folder / f"task_time_{LATER}.csv", {0: [1]}, "UNKNOWN"))
def test_a_task_that_the_csv_lists_stays_whatever_its_type(case):
    assert listed(case) == [(0, 1)]


def old_layout(folder, _):
    for device, iteration in ((0, 1), (0, 2), (3, 1)):
        summary, number = folder / f"device_{device}/summary", device + iteration
        write_task_time(summary / f"task_time_{device}_5_{iteration}.csv", {None: [number]})
        line = f"k{number},Add,AI_CORE,{BEGIN_US + number},1.0"
        write_csv(summary / f"op_summary_{device}_5_{iteration}.csv", OP_SUMMARY, {None: [line]})


@given(old_layout)
def test_old_per_device_files_have_their_ids_in_their_names(case):
    assert listed(case) == [(0, 1), (0, 2), (3, 4)]
    kernels = case.select("rank, model_id, iteration_id, name", "kernel_details")
    assert kernels == [(0, 5, 1, "k1"), (0, 5, 2, "k2"), (3, 5, 1, "k4")]


TWO_DEVICES = [(0, "k1"), (3, "k2")]


def kernels_by_device(case):
    return case.select("device_id, name", "(FROM kernel_details JOIN captures USING (capture))")


def two_devices_in_sqlite(folder, _):
    for device, name in TWO_DEVICES:
        described = [kernel(1, "Add", name, device=device)]
        write_device(folder, 10 + device, device, AscendTask=[task(1)], TaskInfo=described)


@given(two_devices_in_sqlite)
def test_each_device_of_a_folder_is_a_capture(case):
    assert kernels_by_device(case) == TWO_DEVICES
    paths = [(10 + device, str(case.folder / f"device_{device}")) for device in (0, 3)]
    assert case.select("rank, path", "captures") == paths


def two_devices_in_csvs(folder, _):
    write_task_time(folder / OUTPUT / f"task_time_{LATER}.csv", {0: [1], 3: [2]})
    lines = {device: [f"{name},Add,AI_CORE,{BEGIN_US}.001,1.0"] for device, name in TWO_DEVICES}
    write_csv(folder / OUTPUT / f"op_summary_{LATER}.csv", OP_SUMMARY, lines)


@given(two_devices_in_csvs)
def test_csvs_alone_are_split_by_device(case):
    assert (listed(case), kernels_by_device(case)) == ([(0, 1), (3, 2)], TWO_DEVICES)


def write_unified(folder, devices):
    """Task n runs kernel kn on the nth device."""
    numbers = range(1, len(devices) + 1)
    tasks = [
        {"startNs": BEGIN_NS, "endNs": BEGIN_NS + 10, "deviceId": device, "globalTaskId": number}
        | {"taskType": 0, "streamId": 2, "taskId": number, "contextId": NO_ID}
        for number, device in zip(numbers, devices, strict=True)
    ]
    for table, content in {
        "STRING_IDS": [{"id": n, "value": f"k{n}" if n else "AI_CORE"} for n in (0, *numbers)],
        "TASK": tasks,
        "COMPUTE_TASK_INFO": [{"globalTaskId": n, "name": n, "taskType": 0} for n in numbers],
        "RANK_DEVICE_MAP": [{"rankId": 8, "deviceId": 0}],
    }.items():
        write_table(folder / f"msprof_{LATER}.db", table, ", ".join(content[0]), content)


@given(lambda folder, _: write_unified(folder, [0, 3]))
def test_a_unified_database_alone_is_split_by_device(case):
    assert (listed(case), kernels_by_device(case)) == ([(0, 1), (3, 2)], TWO_DEVICES)
    assert case.select("device_id, rank", "captures") == [(0, 8), (3, 3)]


def with_an_idle_device(folder, _):
    write_unified(folder, [0])
    for device in (0, 3):
        write_device(folder, device=device)


@given(with_an_idle_device)
def test_a_device_that_ran_nothing_is_not_given_its_neighbours_work(case):
    assert kernels_by_device(case) == [(0, "k1")]


def with_an_empty_task_table(folder, rank):
    write_device(folder, rank, AscendTask=[])
    write_task_time(folder / OUTPUT / f"task_time_{LATER}.csv", {0: [1]})


@given(with_an_empty_task_table)
def test_an_empty_database_does_not_hide_the_csvs(case):
    assert listed(case) == [(0, 1)]
    assert case.select("format", "captures") == [("msprof_csv",)]


def with_a_collective(folder, rank):
    described = [kernel(1, "Add"), kernel(2, "Memcpy", core="HCCL")]
    tasks = [task(1), task(2, 1000)]
    write_device(folder, rank, AscendTask=tasks, TaskInfo=described, ge_summary=described)
    lines = [
        f"Add-op,Add,AI_CORE,{BEGIN_US}.001,0.01",
        f"hcom_x__1_0_1,hcom_x_,HCCL,{BEGIN_US + 1},2",
    ]
    write_csv(folder / OUTPUT / f"op_summary_{LATER}.csv", OP_SUMMARY, {0: lines})


@given(with_a_collective)
def test_the_csv_adds_the_communication_ops_that_sqlite_lacks(case):
    kernels = case.select("name, task_type, duration_ns", "kernel_details")
    assert kernels == [("Add-op", "AI_CORE", 10), ("hcom_x__1_0_1", "COMMUNICATION", 2000)]


def write_raw_data(rank_folder):
    tables = {"AscendTask": [task(1)], "TaskInfo": [kernel(1, "Raw")]}
    write_device(rank_folder / "PROF_000001_20250101000000000_A", **tables)


@given(lambda folder, _: write_raw_data(folder / "host_1_20250101000000000_ascend_pt"))
def test_a_prof_folder_stands_in_for_its_frameworks_missing_output(case):
    (path,) = case.folder.iterdir()
    captures = case.select("path, framework, format", "captures")
    assert captures == [(str(path), "pytorch", "msprof_sqlite")]
    assert kernels_by_device(case) == [(0, "Raw-op")]


ONE_RANK = Cluster(ranks=1, steps=1, layers=1)


def beside_the_frameworks_output(folder, _):
    for form in ("db", "text"):
        write_raw_data(*write_cluster(folder / form, ONE_RANK, form, trace=False))


@given(beside_the_frameworks_output)
def test_a_prof_folder_is_no_second_capture_beside_its_frameworks_output(case):
    assert case.select("format", "captures") == [("db",), ("text",)]
    names = case.select("name", "(FROM kernel_details WHERE kind = 'compute')")
    assert names == sorted(2 * [(ran.name,) for ran in simulate(ONE_RANK)[0].kernels])
