"""The profiler database, in schema 1.0.0.

msprof writes most of it. torch_npu adds its own tables, while MindSpore only renames the file.
"""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path

from . import recording
from .cluster import Cluster, marks_steps
from .database import Database, Row, new_database
from .hardware import AIV_BLOCKS, CHIP, FREQUENCY_MHZ, MISSING, NO_ID, VECTOR_TASK_TYPES
from .metadata import profiler_metadata
from .timeline import (
    AIV_KERNEL,
    FRAMEWORK_LEVELS,
    CommunicationOp,
    DeviceWork,
    Kernel,
    Piece,
    RankTimeline,
    Span,
)
from .workload import describe


def _hccl_enum(names: str) -> dict[str, int]:
    known = {name: number for number, name in enumerate(names.split())}
    return known | {MISSING: 65534, "INVALID_TYPE": 65535}


_API_TYPES = {
    "runtime": 5000,
    "hccl": 5500,
    "node": 10000,
    "model": 15000,
    "acl": 20000,
    "op": 50001,
    "queue": 50002,
    "trace": 50003,
    "mstx": 50004,
}
_DATA_TYPES = _hccl_enum(
    "INT8 INT16 INT32 FP16 FP32 INT64 UINT64 UINT8 UINT16 UINT32 FP64 BFP16 INT128"
)
_LINK_TYPES = _hccl_enum("ON_CHIP HCCS PCIE ROCE SIO HCCS_SW STANDARD_ROCE RESERVED")
_TRANSPORT_TYPES = _hccl_enum("SDMA RDMA LOCAL")
_RDMA_TYPES = _hccl_enum(
    "RDMA_SEND_NOTIFY RDMA_SEND_PAYLOAD RDMA_PAYLOAD_PREPARE RDMA_PAYLOAD_CHECK RDMA_PAYLOAD_ACK "
    "RDMA_SEND_OP"
)
_ENUMS = {
    "ENUM_API_TYPE": _API_TYPES,
    "ENUM_HCCL_DATA_TYPE": _DATA_TYPES,
    "ENUM_HCCL_LINK_TYPE": _LINK_TYPES,
    "ENUM_HCCL_TRANSPORT_TYPE": _TRANSPORT_TYPES,
    "ENUM_HCCL_RDMA_TYPE": _RDMA_TYPES,
    "ENUM_MODULE": recording.MODULE_IDS,
}
_NO_NOTIFY_ID = 2**63 - 1
_WRAPPER_MARGIN_NS = 1_000


class _Strings(dict[str, int]):
    """Gives each text an id when it is first looked up."""

    def __init__(self, first_id: int) -> None:
        super().__init__()
        self._first_id = first_id

    def __missing__(self, text: str) -> int:
        self[text] = self._first_id + len(self)
        return self[text]


def write_profiler_db(path: Path, cluster: Cluster, timeline: RankTimeline) -> None:
    with new_database(path) as db:
        _Writer(db, cluster, timeline).write()


class _Writer:
    def __init__(self, db: Database, cluster: Cluster, timeline: RankTimeline) -> None:
        self._db = db
        self._cluster = cluster
        self._timeline = timeline
        self._is_pytorch = cluster.framework == "pytorch"
        self._tasks: list[Row] = []
        self._graph_task_ids: dict[tuple[int, int], int] = {}
        # CANN and the framework number their strings apart, so one text can have two ids.
        self._cann_strings = _Strings(0)
        self._framework_strings = _Strings(2**28)

    def write(self) -> None:
        self._write_session()
        if self._is_pytorch:
            self._write_framework_session()
        self._write_kernels()
        self._write_communication()
        self._write_tasks()
        self._write_cann_calls()
        if self._is_pytorch:
            self._write_framework_calls()
            self._write_allocations()
        self._write_device_memory()
        strings = [*self._cann_strings.items(), *self._framework_strings.items()]
        self._db.create("STRING_IDS", "id INTEGER PRIMARY KEY, value TEXT", _swapped(strings))

    def _write_session(self) -> None:
        db, timeline = self._db, self._timeline
        device = timeline.device_id
        for table, ids in _ENUMS.items():
            db.create(table, "id INTEGER PRIMARY KEY, name TEXT", _swapped(list(ids.items())))
        db.create(
            "META_DATA",
            "name TEXT, value TEXT",
            [
                ("SCHEMA_VERSION", "1.0.0"),
                ("SCHEMA_VERSION_MAJOR", "1"),
                ("SCHEMA_VERSION_MINOR", "0"),
                ("SCHEMA_VERSION_MICRO", "0"),
            ],
        )
        host_uid = str(10**18 + zlib.crc32(timeline.host.encode()))
        db.create("HOST_INFO", "hostUid TEXT, hostName TEXT", [(host_uid, timeline.host)])
        db.create("NPU_INFO", "id INTEGER, name TEXT", [(device, CHIP)])
        rank = timeline.rank if self._is_pytorch else -1  # msprof does not know the rank
        db.create("RANK_DEVICE_MAP", "rankId INTEGER, deviceId INTEGER", [(rank, device)])
        session = timeline.start_ns, timeline.end_ns
        db.create("SESSION_TIME_INFO", "startTimeNs INTEGER, endTimeNs INTEGER", [session])
        db.create(
            "AICORE_FREQ",
            "deviceId INTEGER, timestampNs NUMERIC, freq INTEGER",
            # Out of time order, as the vendor stores them.
            [(device, at_ns, FREQUENCY_MHZ) for at_ns in reversed(session)],
        )

    def _write_framework_session(self) -> None:
        db, timeline = self._db, self._timeline
        metadata = profiler_metadata(self._cluster, timeline)
        db.append("META_DATA", ((name, json.dumps(value)) for name, value in metadata.items()))
        if marks_steps(self._cluster, timeline.rank):
            steps = [(step.id, step.start_ns, step.end_ns) for step in timeline.steps]
            db.create("STEP_TIME", "id INTEGER, startNs INTEGER, endNs INTEGER", steps)

    def _add_task(self, work: DeviceWork, task_type: str, span: Span, context_id: int) -> int:
        """Add a row of TASK, and return its globalTaskId."""
        global_id = len(self._tasks)
        # A graph's task has one id in all its runs. Our pieces differ between runs, so they cannot.
        if work.model_id != NO_ID and not isinstance(span, Piece):
            key = work.connection_id, context_id
            global_id = self._graph_task_ids.setdefault(key, global_id)
        launch = self._timeline.device_id, work.connection_id, global_id, self._timeline.pid
        ids = self._cann_strings[task_type], context_id, work.stream_id, work.task_id, work.model_id
        self._tasks.append((span.start_ns, span.end_ns, *launch, *ids))
        return global_id

    def _add_wrapper(self, work: DeviceWork, task_type: str) -> None:
        """Add the task that encloses a mix kernel or a communication op."""
        span = Span(work.start_ns - _WRAPPER_MARGIN_NS, work.end_ns + _WRAPPER_MARGIN_NS)
        self._add_task(work, task_type, span, NO_ID)

    def _write_tasks(self) -> None:
        for task in self._timeline.other_tasks:
            self._add_task(task, task.name, task, NO_ID)
        self._db.create(
            "TASK",
            "startNs INTEGER, endNs INTEGER, deviceId INTEGER, connectionId INTEGER, "
            "globalTaskId INTEGER, globalPid INTEGER, taskType INTEGER, contextId INTEGER, "
            "streamId INTEGER, taskId INTEGER, modelId INTEGER",
            self._tasks,
        )

    def _write_kernels(self) -> None:
        strings = self._cann_strings
        kernels: list[tuple[int, Kernel]] = []
        for kernel in self._timeline.kernels:
            task_type = "KERNEL_AIVEC" if kernel.task_type in VECTOR_TASK_TYPES else "KERNEL_AICORE"
            if kernel.is_mix:
                self._add_wrapper(kernel, task_type)
            global_id = self._add_task(kernel, task_type, kernel, 0 if kernel.is_mix else NO_ID)
            kernels.append((global_id, kernel))
        self._db.create(
            "COMPUTE_TASK_INFO",
            "name INTEGER, globalTaskId INTEGER PRIMARY KEY, blockDim INTEGER, "
            "mixBlockDim INTEGER, taskType INTEGER, opType INTEGER, inputFormats INTEGER, "
            "inputDataTypes INTEGER, inputShapes INTEGER, outputFormats INTEGER, "
            "outputDataTypes INTEGER, outputShapes INTEGER, attrInfo INTEGER",
            (
                (strings[kernel.name], global_id, *self._kernel_detail(kernel))
                for global_id, kernel in dict(kernels).items()
            ),
        )
        if self._cluster.recorded_counters:
            self._db.create(
                "TASK_PMU_INFO",
                "globalTaskId INTEGER, name INTEGER, value NUMERIC",
                (
                    (global_id, strings[name], value)
                    for global_id, kernel in kernels
                    for name, value in kernel.counters.items()
                ),
            )

    def _kernel_detail(self, kernel: Kernel) -> Row:
        tensors = *reversed(describe(kernel.inputs)), *reversed(describe(kernel.outputs))
        texts = kernel.task_type, kernel.op_type, *tensors, MISSING
        return self._task_detail((kernel.block_dim, kernel.mix_block_dim), texts)

    def _twin_row(self, op: CommunicationOp) -> Row:
        """Add the task of an op that ran on the vector cores, and describe it as a kernel."""
        global_id = self._add_task(op, "KERNEL_AIVEC", op, NO_ID)
        texts = "COMMUNICATION", op.op_type, *describe(()), *describe(()), MISSING
        return self._cann_strings[AIV_KERNEL], global_id, *self._task_detail((AIV_BLOCKS, 0), texts)

    def _task_detail(self, blocks: tuple[int, int], texts: tuple[str, ...]) -> Row:
        if self._cluster.level == 0:
            return 0, 0, *(self._cann_strings[MISSING] for _ in texts)
        return *blocks, *(self._cann_strings[text] for text in texts)

    def _write_communication(self) -> None:
        if not self._timeline.communication_ops:
            return
        strings = self._cann_strings
        ops: list[Row] = []
        pieces: list[Row] = []
        twins: list[Row] = []
        for op_id, op in enumerate(self._timeline.communication_ops, start=1):
            name, group = strings[op.name], strings[op.group.name]
            op_type = strings[op.op_type if self._cluster.level else MISSING]
            payload = _DATA_TYPES["BFP16"], strings[recording.ALGORITHM], op.count, op_type
            ops.append(
                (name, op.start_ns, op.end_ns, op.connection_id, group, op_id, 0, 0, *payload)
            )
            if op.on_vector_cores:
                twins.append(self._twin_row(op))
            else:
                self._add_wrapper(op, "AI_CORE")
            for context_id, piece in enumerate(op.pieces):
                global_id = self._add_task(op, piece.hardware_type, piece, context_id)
                pieces.append((name, global_id, *self._piece_detail(piece, group), op_id))
        self._db.append("COMPUTE_TASK_INFO", dict.fromkeys(twins))  # a graph repeats them
        self._db.create(
            "COMMUNICATION_OP",
            "opName INTEGER, startNs INTEGER, endNs INTEGER, connectionId INTEGER, "
            "groupName INTEGER, opId INTEGER PRIMARY KEY, relay INTEGER, retry INTEGER, "
            "dataType INTEGER, algType INTEGER, count NUMERIC, opType INTEGER",
            ops,
        )
        self._db.create(
            "COMMUNICATION_TASK_INFO",
            "name INTEGER, globalTaskId INTEGER, taskType INTEGER, planeId INTEGER, "
            "groupName INTEGER, notifyId INTEGER, rdmaType INTEGER, srcRank INTEGER, "
            "dstRank INTEGER, transportType INTEGER, size INTEGER, dataType INTEGER, "
            "linkType INTEGER, opId INTEGER",
            pieces,
        )

    def _piece_detail(self, piece: Piece, group: int) -> Row:
        if self._cluster.level == 0:
            kind, unknown = self._cann_strings[MISSING], _LINK_TYPES[MISSING]
            return kind, NO_ID, group, 0, unknown, NO_ID, NO_ID, unknown, -1, unknown, unknown
        return (
            self._cann_strings[piece.kind],
            piece.plane,
            group,
            _NO_NOTIFY_ID if piece.link else piece.dst,
            _RDMA_TYPES[piece.rdma_type],
            piece.src,
            piece.dst,
            _TRANSPORT_TYPES[piece.transport],
            piece.size,
            _DATA_TYPES[piece.data_type],
            _LINK_TYPES[piece.link or "INVALID_TYPE"],
        )

    def _global_tid(self, thread_id: int) -> int:
        return self._timeline.pid << 32 | thread_id

    def _write_cann_calls(self) -> None:
        self._db.create(
            "CANN_API",
            "startNs INTEGER, endNs INTEGER, type INTEGER, globalTid INTEGER, "
            "connectionId INTEGER PRIMARY KEY, name INTEGER",
            (
                (
                    call.start_ns,
                    call.end_ns,
                    _API_TYPES[call.level],
                    self._global_tid(call.thread_id),
                    call.connection_id,
                    self._cann_strings[call.name],
                )
                for call in self._timeline.host_calls
                if call.level not in FRAMEWORK_LEVELS
            ),
        )

    def _write_framework_calls(self) -> None:
        strings = self._framework_strings
        calls: list[Row] = []
        connections: list[Row] = []
        for call in recording.step_marks(self._cluster, self._timeline) + self._timeline.host_calls:
            if call.level not in FRAMEWORK_LEVELS:
                continue
            link = None
            if call.connection_id is not None:
                link = len(connections)
                connections.append((link, call.connection_id))
            # The vendor stores the shapes under inputDtypes and the types under inputShapes.
            inputs = recording.framework_inputs(call.inputs)
            calls.append(
                (
                    str(call.start_ns),
                    str(call.end_ns),
                    self._global_tid(call.thread_id),
                    link,
                    strings[call.name],
                    *((-1, 0) if call.level == "op" else (None, None)),
                    *(strings[text] if text else None for text in inputs),
                    None,
                    _API_TYPES[call.level],
                )
            )
        self._db.create(
            "PYTORCH_API",
            "startNs TEXT, endNs TEXT, globalTid INTEGER, connectionId INTEGER, name INTEGER, "
            "sequenceNumber INTEGER, fwdThreadId INTEGER, inputDtypes INTEGER, "
            "inputShapes INTEGER, callchainId INTEGER, type INTEGER",
            calls,
        )
        self._db.create("CONNECTION_IDS", "id INTEGER, connectionId INTEGER", connections)

    def _write_allocations(self) -> None:
        timeline, strings = self._timeline, self._framework_strings
        device = timeline.device_id
        place = recording.STREAM_POINTER, device
        self._db.create(
            "MEMORY_RECORD",
            "component INTEGER, timestamp INTEGER, totalAllocated INTEGER, totalReserved INTEGER, "
            "totalActive INTEGER, streamPtr INTEGER, deviceId INTEGER",
            (
                (strings[component], use.at_ns, use.allocated, use.reserved, use.allocated, *place)
                for use in timeline.memory_use
                for component in recording.MEMORY_COMPONENTS["pytorch"]
            ),
        )
        self._db.create(
            "OP_MEMORY",
            "name INTEGER, size INTEGER, allocationTime INTEGER, releaseTime INTEGER, "
            "activeReleaseTime INTEGER, duration INTEGER, activeDuration INTEGER, "
            "allocationTotalAllocated INTEGER, allocationTotalReserved INTEGER, "
            "allocationTotalActive INTEGER, releaseTotalAllocated INTEGER, "
            "releaseTotalReserved INTEGER, releaseTotalActive INTEGER, streamPtr INTEGER, "
            "deviceId INTEGER",
            (
                (
                    strings[block.name],
                    block.size,
                    *recording.block_times(block),
                    *recording.block_totals(block),
                    *place,
                )
                for block in timeline.memory_blocks
            ),
        )

    def _write_device_memory(self) -> None:
        device = self._timeline.device_id
        samples = list(recording.memory_samples(self._timeline))
        self._db.create(
            "NPU_MEM",
            "type INTEGER, ddr NUMERIC, hbm NUMERIC, timestampNs INTEGER, deviceId INTEGER",
            (
                (self._cann_strings["app"], 0, sum(modules.values()), at_ns, device)
                for at_ns, modules in samples
            ),
        )
        self._db.create(
            "NPU_MODULE_MEM",
            "moduleId INTEGER, timestampNs INTEGER, totalReserved NUMERIC, deviceId INTEGER",
            (
                (recording.MODULE_IDS[module], at_ns, reserved, device)
                for at_ns, modules in samples
                for module, reserved in modules.items()
            ),
        )


def _swapped(ids: list[tuple[str, int]]) -> Iterator[Row]:
    return ((number, text) for text, number in ids)
