"""The smaller text formats, on files short enough to check by eye."""

import json
import subprocess
import sys

import pytest
from support.readers import messages, read

from rankhouse.sources.ascend.framework.communication_json import (
    read_communication,
    read_communication_matrix,
)
from rankhouse.sources.ascend.framework.memory_csv import (
    read_memory_record,
    read_module_memory,
    read_operator_memory,
)
from rankhouse.sources.ascend.minddata.queues import read_get_next, read_queue
from rankhouse.sources.ascend.msprof.task_time_csv import read_task_time
from rankhouse.sources.ascend.text.devices import peek_device
from rankhouse.sources.ascend.text.statistics import read_api_statistic, read_step_trace
from rankhouse.sources.io import limits
from rankhouse.sources.io.errors import LimitError, SourceError
from rankhouse.sources.io.jsonfile import load_json


@pytest.fixture
def write(tmp_path):
    def write(content, name="file"):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gbk"])
def test_json_is_read_in_any_encoding_and_nan_is_none(write, encoding):
    path = write('{"名": [1, NaN]}\r\n'.encode(encoding))
    assert load_json(path, 100) == {"名": [1, None]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (" \n", "is empty"),
        ('{\n"a": [1, 2', "cut off at line 2"),
        ('{"a": "unfini', "cut off at line 1"),
        ('{"a": tr', "cut off at line 1"),
        ("{\n\n'a': 1}", "not valid JSON at line 3"),
        ('{"a": 1, "a": 2}', "key 'a' two values"),
        ('"\\ud800"', "half of a character"),
        ("1" * 5000, "not usable JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_json_is_refused_with_its_cause(write, content, cause):
    with pytest.raises(SourceError, match=cause):
        load_json(write(content), 10_000)


def test_json_past_a_limit_is_refused(write):
    assert load_json(write("[" * limits.JSON_DEPTH + "]" * limits.JSON_DEPTH), 1000)
    for depth in (limits.JSON_DEPTH + 1, 200_000):
        with pytest.raises(LimitError, match="nested deeper"):
            load_json(write("[" * depth + "]" * depth), 10**6)
    with pytest.raises(LimitError, match="has 5 bytes; the limit is 4"):
        load_json(write("[1,2]"), 4)


def test_reading_json_imports_no_engine():
    code = (
        "import sys, rankhouse.sources.io.jsonfile;"
        "sys.exit(bool({'polars', 'duckdb', 'pyarrow'} & sys.modules.keys()))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_task_keeps_the_rounding_of_its_stop(write):
    path = write(
        "Device_id,kernel_name,kernel_type,stream_id,task_id,task_time(us),task_start(us),"
        "task_stop(us)\n"
        "0,N/A,EVENT_WAIT,2,-1,0.02,100.270\t,100.291\t\n"
        "1,Add,AI_CORE,2,3,1.0,200.000\t,201.000\t\n"
    )
    tables, _ = read(read_task_time, [path], device=0)
    [task] = tables["_tasks"]
    assert (task["kernel_name"], task["task_id"], task["host_type"]) == (None, None, "EVENT_WAIT")
    assert (task["start_ns"], task["duration_ns"], task["end_correction_ns"]) == (100270, 20, 1)


def test_api_statistics_are_those_of_the_host_and_of_this_device(write):
    path = write(
        "Device_id,Level,API Name,Time(us),Count,Avg(us),Min(us),Max(us),Variance\n"
        "host,hccl,a,3.0,2,1.5,1.0,2.0,0.25\n0,acl,b,1,1,1,1,1,0\n1,acl,c,1,1,1,1,1,0\n"
    )
    tables, _ = read(read_api_statistic, [path], device=1)
    assert [tuple(row.values()) for row in tables["_vendor_api_statistics"]] == [
        ("communication", "a", 2, 3000, 1000, 2000, 250_000),
        ("acl", "c", 1, 1000, 1000, 1000, 0),
    ]


def test_the_api_statistic_of_msprof_analyze_is_named_as_such(write):
    path = write("API Name,Total Time(ns),Count,Avg Time(ns)\nlaunch,10,1,10\n")
    with pytest.raises(SourceError, match="written by msprof-analyze"):
        read(read_api_statistic, [path], device=None)


def test_an_empty_step_is_minus_one_and_a_repeated_step_is_refused(write):
    header = "Step,Computing,Communication,Free\n"
    tables, _ = read(read_step_trace, write(header + ",8827.472999999998,0,1.5\n"))
    [step] = tables["_vendor_steps"]
    assert (step["step"], step["computing_ns"], step["free_ns"]) == (-1, 8827473, 1500)
    with pytest.raises(SourceError, match="several rows for step 3"):
        read(read_step_trace, write(header + "3,1,1,1\n3,2,2,2\n"))


@pytest.mark.parametrize(("unit", "size"), [("KB", 1536), ("MB", 1536 * 1024)])
def test_memory_is_in_powers_of_1024(write, unit, size):
    path = write(f"Component,Timestamp(us),Total Reserved({unit}),Device\nGE,5.001\t,1.5,NPU:4\n")
    assert read(read_module_memory, path)[0] == {
        "module_memory": [{"module": "GE", "time_ns": 5001, "reserved_bytes": size}]
    }
    assert read(read_memory_record, path)[0]["memory_records"][0]["reserved_bytes"] == size
    assert peek_device(path) == 4


def test_a_row_of_totals_is_no_block_of_memory(write):
    path = write("Name,Size(KB),Allocation Time(us)\na,1,5.001\nb,2,\nTotal,3,\n")
    tables, notes = read(read_operator_memory, path)
    assert [block["size_bytes"] for block in tables["operator_memory"]] == [1024, 2048]
    assert "totals" in messages(notes) and not notes.incomplete


def transfer(megabytes, **more):
    return {"Transit Size(MB)": megabytes, "Transit Time(ms)": 0.5, **more}


def communication(wait=0.25, **links):
    times = {f"{part} Time(ms)": 1 for part in ("Elapse", "Transit", "Synchronization", "Idle")}
    times |= {"Start Timestamp(us)": 1764246877076689.75, "Wait Time(ms)": wait}
    packets = {"Large Packet Ratio": 0.5, "Size Distribution": {"1": [2, 0.1], "2": [3, 0.4]}}
    op = {
        "Communication Time Info": times,
        "Communication Bandwidth Info": {
            link: transfer(size, **packets) for link, size in links.items()
        },
    }
    return {"step3": {"collective": {"hcom_a@11978775601474615865": op, "Total Op Info": op}}}


def test_communication_counts_each_byte_once(write):
    tables, notes = read(read_communication, write(communication(HCCS=8, SDMA=8, RDMA=0)))
    [op], [link] = tables["_vendor_communication"], tables["communication_bandwidth"]
    assert (op["step"], op["name"], op["group_hash"]) == (3, "hcom_a", "11978775601474615865")
    assert (op["start_ns"], op["wait_ns"]) == (1764246877076689750, 250_000)
    assert (link["link_type"], link["size_bytes"], link["packets"]) == ("HCCS", 8_000_000, 5)
    assert not notes.problems
    tables, _ = read(read_communication, write(communication(HCCS=0, SDMA=8)))
    assert [link["link_type"] for link in tables["communication_bandwidth"]] == ["SDMA"]


@pytest.mark.parametrize("wait", ["long", None, True, [], 1e300, "1e999999999"])
def test_an_unusable_number_in_json_is_null_and_reported(write, wait):
    tables, notes = read(read_communication, write(communication(wait)))
    assert tables["_vendor_communication"][0]["wait_ns"] is None
    assert notes.incomplete and "Wait Time(ms)" in messages(notes)


@pytest.mark.parametrize("content", [[], {"step1": 5}, {"a": {"b": {}}}, {"s": {"p2p": {"x": 1}}}])
@pytest.mark.parametrize("reader", [read_communication, read_communication_matrix])
def test_json_of_another_shape_is_refused(write, reader, content):
    with pytest.raises(SourceError):
        read(reader, write(content))


def test_the_matrix_gives_totals_and_the_p2p_ops_that_have_none(write):
    def links(megabytes):
        return {"0-1": transfer(megabytes, **{"Transport Type": "HCCS"})}

    collective = {"allreduce-top1@7": links(1), "allreduce-total@7": links(2)}
    p2p = {"send-total@8": links(3), "hcom_send__1_0_1@8": links(4), "hcom_receive__1@8": links(5)}
    path = write({"step": {"collective": collective, "p2p": p2p}})
    tables, _ = read(read_communication_matrix, path)
    assert [tuple(link.values()) for link in tables["_vendor_links"]] == [
        (-1, group, 0, 1, "HCCS", megabytes * 10**6, 500_000)
        for group, megabytes in (("7", 2), ("8", 3), ("8", 5))
    ]


def test_a_bad_queue_line_is_reported_and_the_others_kept(write):
    tables, notes = read(read_queue, write("0 2 1 4.5 10\r\n\r\n0 9 1 4 10\r\n1\t64 1 0 10\r\n"))
    assert [tuple(line.values()) for line in tables["_queue_lines"]] == [
        ("total", 1, 4_500_000, None, None),
        ("depth", 1, None, 0, 64),
    ]
    assert notes.incomplete and "line 3: expected" in messages(notes)


def test_a_half_written_last_line_is_never_taken_for_a_short_form(write):
    tables, notes = read(read_queue, write("1 64 1 32 10\n1 64 2 3"))
    assert len(tables["_queue_lines"]) == 1 and "line 2: cut off" in messages(notes)
    tables, notes = read(read_get_next, write("GetNext 10 20 3\nGetNext 30 400"))
    assert len(tables["get_next_waits"]) == 1 and "line 2: cut off" in messages(notes)


@pytest.mark.parametrize(
    ("name", "ns_per_unit"),
    [("minddata_aicpu_0.txt", 1000), ("minddata_getnext_profiling_0.txt", 1)],
)
def test_get_next_takes_its_unit_from_the_name_of_the_file(write, name, ns_per_unit):
    path = write("name start end size\nOther 1 2 3\nGetNext_x 10 14 0\nGetNext 20.0 20\n", name)
    tables, notes = read(read_get_next, path)
    assert [tuple(wait.values()) for wait in tables["get_next_waits"]] == [
        (10 * ns_per_unit, 4 * ns_per_unit, 0),
        (20 * ns_per_unit, 0, None),
    ]
    assert not notes.problems


def test_an_empty_get_next_file_gives_no_rows_and_a_doubt(write):
    tables, notes = read(read_get_next, write(""))
    assert not tables and notes.problems and not notes.incomplete
