"""`trace_view.json`, on a trace of one op, one kernel and one collective."""

import json
from itertools import chain

import pytest
from support.readers import messages, read

from rankhouse.schemas import raw
from rankhouse.sources.ascend import names
from rankhouse.sources.ascend.framework.trace import open_trace
from rankhouse.sources.ascend.text.kernels import read_kernels
from rankhouse.sources.io import limits
from rankhouse.sources.io.errors import LimitError, SourceError

BASE_NS = 1736408883000000000
PYTHON, CANN, HARDWARE, COMMUNICATION, GC = range(1, 6)


def timestamp(ns):
    return f"{(BASE_NS + ns) // 1000}.{ns % 1000:03}"


def event(pid, tid, name, at_ns, length_ns=0, phase="X", args=None, **more):
    times = {"ts": timestamp(at_ns), "dur": length_ns / 1000}
    return {"ph": phase, "pid": pid, "tid": tid, "name": name, "args": args or {}, **times, **more}


def named(kind, pid, tid, name):
    return {"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": {"name": name}}


def task(name, task_type, at_ns, connection_id, stream=2):
    args = {"Task Type": task_type, "Physic Stream Id": stream, "connection_id": connection_id}
    return event(HARDWARE, stream, name, at_ns, 500, args=args | {"Model Id": 2**32 - 1})


EVENTS = [
    event(PYTHON, 9, "ProfilerStep#5", 0, 90_000, cat="cpu_op"),
    event(PYTHON, 9, "外层", 1001, 900, cat="cpu_op"),
    event(PYTHON, 9, "aten::add", 1001, 800, cat="cpu_op", args={"Input Dims": "2,3;\r\n3"}),
    event(PYTHON, 9, "torch_to_npu", 1001, phase="s", id=77, cat="async_npu"),
    event(PYTHON, 9, "warm", 1500, phase="i", args={"event_type": "marker", "domain": "user"}),
    event(GC, 9, "GC", 1600, 70, cat="GC"),
    event(CANN, 9, "Hccl@Launch", 2000, 10, args={"level": "hccl", "connection_id": 41}),
    task("Add", "AI_VECTOR_CORE", 3001, 40),
    task("Add", "AI_VECTOR_CORE", 3001, 39, stream=3),
    event(HARDWARE, 2, "torch_to_npu", 3001, phase="f", id=77, cat="async_npu"),
    task("EVENT_WAIT", "EVENT_WAIT_SQE", 4000, 42),
    event(COMMUNICATION, 0, "hcom_a", 10_000, 5000, args={"connection_id": 41, "count": 8}),
    event(COMMUNICATION, 0, "hcom_b", 15_004, 5000),
    event(COMMUNICATION, 1, "Notify_Wait", 14_990, 10, args={"dst rank": 2**32 - 1}),
    event(COMMUNICATION, 1, "Memcpy", 15_003, 4000, args={"size(Byte)": 32, "dst rank": 1}),
    named("thread_name", COMMUNICATION, 0, "Group group_name_3 Communication"),
    named("thread_name", COMMUNICATION, 1, "Plane 0"),
    *(
        named("process_name", pid, 0, name)
        for pid, name in enumerate(
            ["Python", "CANN", "Ascend Hardware", "Communication", "Python GC"], start=1
        )
    ),
]
CLEAN = json.dumps(EVENTS, ensure_ascii=False)


def read_trace(path, notes):
    with open_trace(path, notes, scratch=path.parent, memory_bytes=2**27) as trace:
        yield from chain(
            trace.host(),
            *map(trace.rows, (raw.TASKS, raw.KERNELS, raw.COMMUNICATION_OPS)),
            trace.pieces(),
        )


def load(folder, content):
    folder.mkdir(exist_ok=True)
    path = folder / "trace_view.json"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    try:
        return read(read_trace, path)
    finally:
        assert list(folder.iterdir()) == [path]


def picked(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    tables, notes = load(tmp_path_factory.mktemp("trace"), CLEAN)
    assert not notes.problems
    return tables


def test_the_host_side_is_read_exactly(clean):
    assert clean["_step_marks"] == [{"step": 5, "start_ns": BASE_NS, "duration_ns": 90_000}]
    assert picked(clean["host_calls"], "level", "name") == [("communication", "Launch")]
    assert picked(clean["markers"], "message", "start_ns") == [("warm", BASE_NS + 1500)]
    assert picked(clean["garbage_collections"], "duration_ns", "thread_id") == [(70, 9)]


def test_a_flow_links_the_innermost_op_to_its_kernel(clean):
    [op] = [call for call in clean["framework_calls"] if call["link_id"] is not None]
    assert (op["name"], op["input_shapes"]) == ("aten::add", "2,3;3")
    assert clean["framework_links"] == [{"link_id": op["link_id"], "connection_id": 40}]


def test_an_event_is_a_task_but_no_kernel(clean):
    assert picked(clean["_tasks"], "kernel_name", "host_type")[2] == (None, "EVENT_WAIT")
    assert picked(clean["_kernels"], "name", "model_id") == [("Add", None)] * 2


def test_a_piece_belongs_to_the_op_that_contains_it_but_for_rounding(clean):
    first, second = clean["_communication_ops"]
    assert first["group_hash"] == names.group_hash("group_name_3")
    assert picked(clean["_communication_pieces"], "op_key", "plane_id", "dst_position") == [
        (first["op_key"], 0, None),
        (second["op_key"], 0, 1),
    ]


def test_csv_rows_find_their_events_by_name_stream_and_nearest_start(tmp_path):
    rows = [("Add", 3, "AI_CORE", 3250), ("Add", 2, "AI_CORE", 3250), ("Add", 2, "AI_CORE", 9000)]
    rows += [("hcom_a", "N/A", "HCCL", 9999), ("hcom_z", "N/A", "HCCL", 30_000)]
    kernels, path = tmp_path / "kernel_details.csv", tmp_path / "trace_view.json"
    kernels.write_text(
        "Name,Stream ID,Accelerator Core,Start Time(us),Duration(us)\n"
        + "".join(f"{name},{on},{core},{timestamp(at)}\t,1\n" for name, on, core, at in rows)
    )
    path.write_bytes(CLEAN.encode())

    def linked(path, notes):
        with open_trace(path, notes, scratch=tmp_path, memory_bytes=2**27) as trace:
            links = trace.links()
            yield from read_kernels([kernels], notes, device=None, as_tasks=False, links=links)
            yield from trace.pieces()

    tables, _ = read(linked, path)
    assert [kernel["connection_id"] for kernel in tables["_kernels"]] == [39, 40, None]
    found, unknown = tables["_communication_ops"]
    piece_keys = [piece["op_key"] for piece in tables["_communication_pieces"]]
    assert (found["connection_id"], found["element_count"]) == (41, 8)
    assert found["op_key"] == piece_keys[0] and unknown["op_key"] not in piece_keys


MESSY = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "gbk": CLEAN.encode("gbk"),
    "wrapped": json.dumps({"unit": "ns", "traceEvents": EVENTS, "end": 1}, indent=1),
}


@pytest.mark.parametrize("variant", MESSY)
def test_a_messy_trace_in_an_oddly_named_folder_gives_the_clean_result(tmp_path, clean, variant):
    assert load(tmp_path / "a=1 [x]*'%", MESSY[variant])[0] == clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("[]", "no timed events"),
        ('{"a": 1}', "not a list of trace events"),
        (CLEAN[:-1], "cut off"),
        (CLEAN[:500].encode("utf-16"), "cut off"),
        (CLEAN.replace('"ph"', "ph", 1), "not a valid list"),
        ("[" * 100_000 + "]" * 100_000, "not a valid list"),
    ],
    ids=["empty", "no-events", "object", "unclosed", "cut", "syntax", "deep"],
)
def test_a_bad_trace_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(SourceError, match=cause):
        load(tmp_path, content)


def test_events_with_unusable_times_are_reported(tmp_path):
    odd = [EVENTS[6] | {"ts": "soon"}, EVENTS[6] | {"dur": -1}, EVENTS[6] | {"ts": 1.5e15}]
    tables, notes = load(tmp_path, json.dumps(EVENTS + odd))
    assert [call["duration_ns"] for call in tables["host_calls"]] == [10, None, 10]
    assert notes.incomplete
    assert all(cause in messages(notes) for cause in ("(ts)", "(dur)", "JSON numbers"))


def test_a_trace_past_a_limit_is_refused(tmp_path, monkeypatch):
    with pytest.raises(LimitError, match="event over the limit"):
        load(tmp_path, json.dumps([{"name": "x" * 10 * limits.LINE_BYTES}]))
    monkeypatch.setattr(limits, "TRACE_BYTES", 100)
    with pytest.raises(LimitError, match="the limit is 100"):
        load(tmp_path, CLEAN)
