"""`trace_view.json`: the timeline as Chrome trace events."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from . import recording
from .cluster import Cluster
from .hardware import FREQUENCY_MHZ, NO_ID
from .recording import microseconds
from .timeline import (
    AIV_KERNEL,
    FRAMEWORK_LEVELS,
    CommunicationOp,
    DeviceWork,
    HostCall,
    RankTimeline,
    Span,
)

_Event = dict[str, object]
_Track = tuple[int, int]

# Each framework's process, its sort index, and the name of the flows from it to the device.
_FRAMEWORKS = {
    "pytorch": ("Python", 0, "torch_to_npu"),
    "mindspore": ("MindSpore", 1, "mindspore_to_npu"),
}
_MINDSPORE_PID = 1
_SORT_INDEXES = {"CANN": 7, "Ascend Hardware": 13, "AI Core Freq": 14, "HCCL": 15}
_CANN_PREFIXES = {"acl": "AscendCL", "node": "Node", "hccl": "Hccl", "runtime": "Runtime"}
_CANN_MODES = {"acl": "ACL_OP", "node": "launch", "hccl": "master", "runtime": "runtime"}
_NO_NOTIFY_ID = 2**64 - 1


def write_trace_view(path: Path, cluster: Cluster, timeline: RankTimeline) -> None:
    path.write_text(json.dumps(list(_Trace(cluster, timeline).events())), encoding="utf-8")


class _Trace:
    def __init__(self, cluster: Cluster, timeline: RankTimeline) -> None:
        self._cluster = cluster
        self._timeline = timeline
        self._is_pytorch = cluster.framework == "pytorch"
        self._framework, sort_index, self._framework_flow = _FRAMEWORKS[cluster.framework]
        self._sort_indexes = {self._framework: sort_index} | _SORT_INDEXES
        # msprof packs the process, the layer and the device into one number.
        self._pids = {self._framework: timeline.pid if self._is_pytorch else _MINDSPORE_PID} | {
            process: timeline.pid << 10 | index << 5 | timeline.device_id % 32
            for process, index in _SORT_INDEXES.items()
        }
        self._thread_names: dict[_Track, str] = {}
        self._launches: dict[int | None, HostCall] = {}
        self._dispatches: dict[int | None, HostCall] = {}

    def events(self) -> Iterator[_Event]:
        for call in recording.step_marks(self._cluster, self._timeline) + self._timeline.host_calls:
            if call.level in FRAMEWORK_LEVELS:
                yield from self._framework_call(call)
            else:
                yield self._cann_call(call)
        yield from self._device_tasks()
        yield from self._communication()
        yield from self._frequency()
        yield from self._track_names()

    def _track(self, process: str, tid: int, name: str) -> _Track:
        track = self._pids[process], tid
        self._thread_names[track] = name
        return track

    def _thread(self, process: str, call: HostCall) -> _Track:
        return self._track(process, call.thread_id, f"Thread {call.thread_id}")

    def _stream(self, work: DeviceWork) -> _Track:
        return self._track("Ascend Hardware", work.stream_id, f"Stream {work.stream_id}")

    def _framework_call(self, call: HostCall) -> Iterator[_Event]:
        track = self._thread(self._framework, call)
        if call.level == "op":
            self._dispatches[call.connection_id] = call
            args: _Event = {"Sequence number": -1, "Fwd thread id": 0}
            if call.inputs:
                args["Input Dims"], args["Input type"] = recording.framework_inputs(call.inputs)
            event = _slice(call.name, track, call, args)
            yield event | {"cat": "cpu_op"} if self._is_pytorch else event
            return
        category, phase = ("enqueue", "s") if call.name == "Enqueue" else ("dequeue", "f")
        args = {"correlation_id": call.connection_id}
        yield _slice(call.name, track, call, args) | {"cat": category}
        yield _flow(
            phase, "enqueue_to_dequeue", "async_task_queue", call.connection_id, track, call
        )

    def _cann_call(self, call: HostCall) -> _Event:
        self._launches[call.connection_id] = call
        is_named_by_item = call.level in ("node", "hccl")
        args = {
            "Thread Id": call.thread_id,
            "Mode": _CANN_MODES[call.level],
            "level": call.level,
            "id": "0" if is_named_by_item else call.name,
            "item_id": (call.item or call.name) if is_named_by_item else "0",
            "connection_id": call.connection_id,
        }
        name = f"{_CANN_PREFIXES[call.level]}@{call.name}"
        return _slice(name, self._thread("CANN", call), call, args)

    def _device_tasks(self) -> Iterator[_Event]:
        for kernel in self._timeline.kernels:
            hardware_type = kernel.task_type if kernel.is_mix else "AI_CORE"
            context_id = 0 if kernel.is_mix else NO_ID
            yield self._task(kernel.name, kernel, kernel, hardware_type, context_id)
            yield from self._arrows_to(kernel, self._stream(kernel))
        for task in self._timeline.other_tasks:
            yield self._task(task.name, task, task, task.hardware_type, NO_ID)
            yield from self._arrows_to(task, self._stream(task))

    def _task(
        self, name: str, work: DeviceWork, span: Span, hardware_type: str, context_id: int
    ) -> _Event:
        args = {
            "Model Id": work.model_id,
            "Task Type": hardware_type,
            "Physic Stream Id": work.stream_id,
            "Task Id": work.task_id,
            "Batch Id": 0,
            "Subtask Id": context_id,
            "connection_id": work.connection_id,
        }
        return _slice(name, self._stream(work), span, args)

    def _arrows_to(self, work: DeviceWork, track: _Track) -> Iterator[_Event]:
        """Yield the flows from the CANN call, and from the framework op, that started some work."""
        launch = self._launches[work.connection_id]
        flow_id = str(work.connection_id)
        flow = f"HostToDevice{flow_id}", "HostToDevice", flow_id
        yield _flow("s", *flow, self._thread("CANN", launch), launch)
        yield _flow("f", *flow, track, work)
        if dispatch := self._dispatches.get(work.connection_id):
            framework_flow = self._framework_flow, "async_npu", work.start_ns
            yield _flow("s", *framework_flow, self._thread(self._framework, dispatch), dispatch)
            yield _flow("f", *framework_flow, track, work)

    def _communication(self) -> Iterator[_Event]:
        """Yield a track of ops for each group, followed by a track for each of its planes."""
        tid = 0
        all_ops = self._timeline.communication_ops
        for number, group in enumerate(dict.fromkeys(op.group for op in all_ops)):
            ops = [op for op in all_ops if op.group == group]
            track = self._track("HCCL", tid, f"Group {number} Communication")
            for op in ops:
                args = {
                    "connection_id": op.connection_id,
                    "model id": op.model_id,
                    "data_type": "BFP16",
                    "alg_type": recording.ALGORITHM,
                    "count": op.count,
                }
                yield _slice(op.name, track, op, args)
                yield from self._arrows_to(op, track)
                if op.on_vector_cores:
                    yield self._task(AIV_KERNEL, op, op, "AI_VECTOR_CORE", NO_ID)
                yield from self._pieces(op, first_tid=tid + 1)
            tid += 2 + max((piece.plane for op in ops for piece in op.pieces), default=0)

    def _pieces(self, op: CommunicationOp, first_tid: int) -> Iterator[_Event]:
        for context_id, piece in enumerate(op.pieces):
            yield self._task(piece.hardware_type, op, piece, piece.hardware_type, context_id)
            if self._cluster.level == 0:
                continue
            args = {
                "notify_id": str(_NO_NOTIFY_ID if piece.link else piece.dst),
                "duration estimated(us)": piece.duration_ns / 1000 if piece.link else 0.02,
                "stream id": op.stream_id,
                "task id": op.task_id,
                "context id": context_id,
                "task type": piece.kind,
                "src rank": piece.src,
                "dst rank": piece.dst,
                "transport type": piece.transport,
                "size(Byte)": piece.size,
                "data type": piece.data_type,
                "link type": piece.link or "INVALID_TYPE",
                "bandwidth(GB/s)": piece.size / piece.duration_ns if piece.link else 0.0,
                "model id": op.model_id,
            }
            track = self._track("HCCL", first_tid + piece.plane, f"Plane {piece.plane}")
            yield _slice(piece.kind, track, piece, args)

    def _frequency(self) -> Iterator[_Event]:
        for at_ns in (self._timeline.start_ns, self._timeline.end_ns):
            track = self._pids["AI Core Freq"], 0
            yield _event("C", "AI Core Freq", track, at_ns, args={"MHz": FREQUENCY_MHZ})

    def _track_names(self) -> Iterator[_Event]:
        """Yield these last: in real traces too, a name can follow the events that it names."""
        for process, pid in self._pids.items():
            label = "CPU" if process in (self._framework, "CANN") else "NPU"
            yield _metadata("process_name", (pid, 0), name=process)
            yield _metadata("process_labels", (pid, 0), labels=label)
            yield _metadata("process_sort_index", (pid, 0), sort_index=self._sort_indexes[process])
        for track, name in self._thread_names.items():
            yield _metadata("thread_name", track, name=name)
            yield _metadata("thread_sort_index", track, sort_index=track[1])


def _event(phase: str, name: str, track: _Track, at_ns: int, **more: object) -> _Event:
    place = {"pid": track[0], "tid": track[1], "ts": microseconds(at_ns)}
    return {"ph": phase, "name": name, **place, **more}


def _slice(name: str, track: _Track, span: Span, args: Mapping[str, object]) -> _Event:
    return _event("X", name, track, span.start_ns, dur=span.duration_ns / 1000, args=args)


def _flow(phase: str, name: str, category: str, flow_id: object, track: _Track, at: Span) -> _Event:
    return _event(phase, name, track, at.start_ns, bp="e", id=flow_id, cat=category)


def _metadata(kind: str, track: _Track, **args: object) -> _Event:
    return {"ph": "M", "name": kind, "pid": track[0], "tid": track[1], "args": args}
