"""Names, devices, clocks and cells as real clusters write them, in files of a few rows."""

import json
from contextlib import closing
from itertools import chain

import pyarrow as pa
import pytest
from support.prof_folders import write_table
from support.readers import messages, read

from rankhouse.schemas import raw
from rankhouse.sources.ascend.framework import analysis_db, communication_json
from rankhouse.sources.ascend.framework.operator_csv import read_operator_details
from rankhouse.sources.ascend.framework.trace import open_trace
from rankhouse.sources.ascend.text.kernels import read_kernels
from rankhouse.sources.io.errors import SourceError
from rankhouse.sources.io.sqlite.scan import Database

BASE_US = 1736408883000000
OPS = ["hcom_allReduce_AicpuKernel_868_0_1", "hcom_send__868_-1_1", "Default/AllReduce-op7_868_0_1"]


def process(pid, name):
    return {"ph": "M", "name": "process_name", "pid": pid, "tid": 0, "args": {"name": name}}


def track(pid, tid, name):
    return process(pid, name) | {"name": "thread_name", "tid": tid}


def event(pid, name, us, length=1, tid=0, **args):
    times = {"ts": f"{us}.000", "dur": length}
    return {"ph": "X", "pid": pid, "tid": tid, "name": name, "args": args} | times


def read_trace(folder, events, **options):
    def reader(path, notes):
        with open_trace(path, notes, scratch=folder, memory_bytes=2**27, **options) as trace:
            tables = map(trace.rows, (raw.KERNELS, raw.ITERATIONS))
            yield from chain(*tables, trace.communication_ops(), trace.pieces())

    (folder / "trace.json").write_text(json.dumps(events))
    return read(reader, folder / "trace.json")


def read_csv(folder, lines):
    path = folder / "kernel_details.csv"
    path.write_text(
        "Device_id,Name,Accelerator Core,Start Time(us),Duration(us)\n"
        + "".join(f"{line},{BASE_US}.125,1\n" for line in lines)
    )
    return read(read_kernels, [path], device=None, as_tasks=False)


def column(rows, name):
    return [row[name] for row in rows]


@pytest.mark.parametrize(
    ("launch_op", "kernel"),
    [
        ("Kernel::KernelLaunch::Default/net/Add-op1/", "aclnnAdd_AddAiCore_Add"),
        ("Kernel::KernelLaunch::Default/net/Add-op1/", "Default/net/Add-op1"),
        ("PynativeFramework::LaunchTask::Add/", "Add3"),
        ("AllReduce/", OPS[0]),
        ("", "Default/net/Add-op1"),
        ("", "allreduceAivKernel"),
    ],
)
def test_a_csv_name_loses_only_mindspores_launch_op(tmp_path, launch_op, kernel):
    tables, _ = read_csv(tmp_path, [f"0,{launch_op}{kernel},AI_CORE"])
    assert column(tables["_kernels"], "name") == [kernel]


def test_the_names_of_ops_pass_through_the_csv(tmp_path):
    names = [*OPS, "allreduceAivKernel"]
    tables, _ = read_csv(tmp_path, [f"0,{name},COMMUNICATION" for name in names])
    assert column(tables["_communication_ops"], "name") == names


def test_the_names_of_ops_and_pieces_pass_through_the_trace(tmp_path):
    events = [process(1, "Ascend Hardware"), process(2, "Communication")]
    events += [
        track(2, 0, "Group 11978775601474615868 Aicpu Communication"),
        track(2, 1, "Plane 0"),
    ]
    events += [event(2, name, BASE_US + at) for at, name in enumerate(OPS)]
    events += [event(2, "RDMASend", BASE_US, tid=1, **{"link type": "HCCS_SW"})]
    events += [event(1, "AivKernel", BASE_US, **{"Task Type": "AI_VECTOR_CORE"})]
    tables, _ = read_trace(tmp_path, events)
    assert column(tables["_communication_ops"], "name") == OPS
    assert set(column(tables["_communication_ops"], "group_hash")) == {"11978775601474615868"}
    [piece] = tables["_communication_pieces"]
    assert (piece["piece_type"], piece["link_type"]) == ("RDMASend", "HCCS_SW")
    assert column(tables["_kernels"], "name") == ["AivKernel"]


def test_a_matrix_counts_each_op_once_whatever_its_name(tmp_path):
    entries = [*OPS, "allgather-total", "allgather-top1", "allgather-middle", "Total Op Info"]
    link = {"Transport Type": "HCCS_SW", "Transit Time(ms)": 1}
    in_json = {
        f"{name}@868": {"0-1": link | {"Transit Size(MB)": size}}
        for size, name in enumerate(entries, start=1)
    }
    (tmp_path / "matrix.json").write_text(json.dumps({"step": {"collective": in_json}}))
    columns = (
        "hccl_op_name TEXT, transport_type TEXT, transit_size, transit_time, src_rank, dst_rank"
    )
    in_db = [
        {"hccl_op_name": name, "transport_type": "HCCS_SW", "transit_size": size}
        for size, name in enumerate(entries, start=1)
    ]
    write_table(tmp_path / "matrix.db", "CommAnalyzerMatrix", columns, in_db)

    def from_db(path, notes):
        with closing(Database(path, notes, tmp_path)) as db:
            yield from analysis_db.read_communication_matrix(db)

    for reader, name in ((communication_json.read_communication_matrix, "json"), (from_db, "db")):
        links = read(reader, tmp_path / f"matrix.{name}")[0]["_vendor_links"]
        assert sorted(column(links, "size_bytes")) == [1e6, 2e6, 3e6, 4e6]
        assert set(column(links, "link_type")) == {"HCCS_SW"}


def test_a_second_device_that_discovery_missed_is_left_out_and_reported(tmp_path):
    tables, notes = read_csv(tmp_path, ["3,Add,AI_CORE", "5,Mul,AI_CORE"])
    assert column(tables["_kernels"], "name") == ["Add"]
    assert notes.incomplete and "only its device 3 is read" in messages(notes)


@pytest.mark.parametrize(("device", "names"), [(2, ["Add"]), (6, ["Mul"] * 2), (None, ["Mul"] * 2)])
def test_a_trace_gives_the_work_of_one_device(tmp_path, device, names):
    two, six = (77 << 10 | 13 << 5 | number for number in (2, 6))
    events = [process(two, "Ascend Hardware"), process(six, "Ascend Hardware")]
    events += [
        event(two, "Add", BASE_US),
        event(six, "Mul", BASE_US),
        event(six, "Mul", BASE_US + 1),
    ]
    tables, notes = read_trace(tmp_path, events, device=device)
    assert column(tables["_kernels"], "name") == names
    assert notes.incomplete == (device is None)


def test_the_bands_of_a_graph_are_its_iterations_and_no_kernels(tmp_path):
    events = [process(1, "Ascend Hardware"), track(1, 70, "Step Trace(Model ID:2)")]
    for number in (1, 2):
        band = event(1, f"Iteration {number}", number * 10, 8, tid=70, **{"Iteration ID": number})
        events += [band | {"cat": "Iteration Time"}, event(1, "FP_BP Time", number * 10, 3, tid=70)]
        events += [event(1, "Add", number * 10 + 1, **{"Model Id": 2})]
    tables, _ = read_trace(tmp_path, events)
    assert column(tables["_kernels"], "name") == ["Add", "Add"]
    assert [tuple(row.values()) for row in tables["_iterations"] if row["model_id"]] == [
        (2, 1, 10_000, 18_000),
        (2, 2, 20_000, 28_000),
    ]


def test_the_last_kernels_settle_the_offset_of_a_trace_that_repeats_itself(tmp_path):
    def sample(*steps):
        starts = [(BASE_US + 50 * step) * 1000 for step in steps]
        return pa.table(
            {"name": ["Add"] * len(steps), "start_ns": starts, "duration_ns": [1000] * len(steps)}
        )

    events = [process(1, "Ascend Hardware"), *(event(1, "Add", 7 + 50 * step) for step in range(4))]
    tables, _ = read_trace(tmp_path, events, kernels=[sample(0), sample(0, 3)])
    assert column(tables["_kernels"], "start_ns") == sample(0, 1, 2, 3)["start_ns"].to_pylist()
    with pytest.raises(SourceError, match="no one offset"):
        read_trace(tmp_path, events, kernels=[sample(0)])


def test_cells_with_line_breaks_are_joined_and_faults_keep_their_line_numbers(tmp_path):
    path = tmp_path / "operator_details.csv"
    path.write_text(
        'Name,Input Shapes,Host Self Duration(us)\nadd,"2,3;\r\n3",1.5\nmul,,soon\ndiv,"4;\n5'
    )
    tables, notes = read(read_operator_details, path)
    assert column(tables["operator_details"], "input_shapes") == ["2,3;3", None]
    assert column(tables["operator_details"], "host_self_ns") == [1500, None]
    assert "line 4: no usable number" in messages(notes) and "line 5: cut off" in messages(notes)
