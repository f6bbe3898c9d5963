"""Generated captures of MindSpore, and of graphs, have the peculiarities of real ones."""

from dataclasses import replace

import pytest
from support.generated import (
    database,
    nanoseconds,
    outputs,
    query,
    read_csv,
    read_json,
    slices,
    tables,
)

from rankhouse.synthetic import Cluster, simulate

MINDSPORE = Cluster(ranks=2, steps=2, framework="mindspore")
GRAPH = Cluster(ranks=2, steps=3, graph_mode=True)
# Zeroing, embedding and loss; and for each of two layers 10 forward, 12 backward and an update.
KERNELS_PER_STEP = 3 + 2 * (10 + 12 + 1)


@pytest.fixture(scope="module")
def mindspore(tmp_path_factory):
    return outputs(tmp_path_factory.mktemp("mindspore"), MINDSPORE)[1]


def test_only_mindspores_csv_puts_the_launch_op_before_a_name(mindspore):
    truth = simulate(MINDSPORE)[1]
    traced = {event["name"] for event in slices(mindspore)}
    rows = read_csv(mindspore / "kernel_details.csv")
    launches, names = zip(*(row["Name"].rsplit("/", 1) for row in rows), strict=True)
    assert launches[0] == "Kernel::KernelLaunch::Default/network-Net/ZerosLike-op0"
    assert sorted(names) == sorted(work.name for work in truth.kernels + truth.communication_ops)
    assert {*launches, *names} < traced
    summarised = read_json(mindspore / "communication.json")["step10"]["collective"]
    assert next(iter(summarised)).startswith("hcom_allReduce__")


def test_mindspores_steps_are_in_the_text_form_and_not_in_the_database(mindspore):
    assert {row["Step ID"] for row in read_csv(mindspore / "kernel_details.csv")} == {"10", "11"}
    assert {"ProfilerStep#10", "ProfilerStep#11"} < {event["name"] for event in slices(mindspore)}
    found = tables(database(mindspore))
    assert found > {"TASK", "CANN_API", "COMMUNICATION_OP"}
    assert not found & {"STEP_TIME", "PYTORCH_API", "CONNECTION_IDS", "MEMORY_RECORD", "OP_MEMORY"}
    assert query(database(mindspore), "SELECT * FROM RANK_DEVICE_MAP") == [(-1, 1)]


def test_mindspores_communication_analysis_has_no_steps(mindspore):
    path = mindspore / "communication_analyzer.db"
    assert not (mindspore / "analysis.db").exists()
    assert tables(path) == {"CommAnalyzerTime", "CommAnalyzerBandwidth", "CommAnalyzerMatrix"}
    assert query(path, "SELECT name FROM sqlite_master WHERE sql LIKE '%step%'") == []
    ops = simulate(MINDSPORE)[1].communication_ops
    assert query(path, "SELECT hccl_op_name, elapse_time FROM CommAnalyzerTime") == [
        (op.name, op.duration_ns / 1e6) for op in ops
    ]
    sent = "SELECT hccl_op_name FROM CommAnalyzerMatrix WHERE src_rank = '1' AND dst_rank = '0'"
    assert query(path, sent) == [(op.name,) for op in ops]


def test_without_a_schedule_mindspore_calls_everything_step_0(tmp_path):
    output = outputs(tmp_path, replace(MINDSPORE, step_marks=False))[0]
    assert [row["Step"] for row in read_csv(output / "step_trace_time.csv")] == ["0"]
    for name in ("communication.json", "communication_matrix.json"):
        assert list(read_json(output / name)) == ["step0"]
    assert next(iter(read_csv(output / "kernel_details.csv")[0])) == "Model ID"


def test_mindspores_two_memory_files_disagree_on_a_megabyte(mindspore):
    allocated = simulate(MINDSPORE)[1].memory_use[0].allocated
    record = read_csv(mindspore / "memory_record.csv")[0]
    block = read_csv(mindspore / "operator_memory.csv")[0]
    assert record["Component"] == "MindSpore"
    assert float(record["Total Allocated(MB)"]) == allocated / 1_024_000
    assert float(block["Allocation Total Allocated(MB)"]) == allocated / 1_048_576


def test_mindspores_bubble_counts_batched_transfers(tmp_path):
    output = outputs(tmp_path, replace(MINDSPORE, steps=1, pipeline_stages=2))[0]
    (step,) = read_csv(output / "step_trace_time.csv")
    assert nanoseconds(step["Bubble"]) == nanoseconds(step["Communication"]) > 0


@pytest.mark.parametrize("late_start", [{}, {0: 1}])
def test_a_graph_is_launched_once_long_before_its_runs(tmp_path, late_start):
    output = outputs(tmp_path, replace(GRAPH, late_start=late_start))[0]
    kernels = query(
        database(output),
        "SELECT count(*), min(modelId), (SELECT startTimeNs FROM SESSION_TIME_INFO) - api.endNs "
        "FROM COMPUTE_TASK_INFO JOIN TASK USING (globalTaskId) "
        "JOIN CANN_API AS api USING (connectionId) GROUP BY globalTaskId",
    )
    assert len(kernels) == KERNELS_PER_STEP
    assert {row[:2] for row in kernels} == {(3, 1)}
    assert min(row[2] for row in kernels) > 59 * 10**9
    assert {row["Model ID"] for row in read_csv(output / "kernel_details.csv")} == {"1"}
    names = [event["name"] for event in slices(output)]
    assert names.count("AscendCL@aclmdlExecuteAsync") == 3
    assert names.count("Node@launch") == KERNELS_PER_STEP + 2  # and two all-reduces


def test_the_last_number_of_an_ops_name_counts_the_runs_of_its_graph():
    names = [op.name for op in simulate(GRAPH)[0].communication_ops]
    assert [name[-3:] for name in names] == ["0_1", "1_1", "2_2", "3_2", "4_3", "5_3"]
