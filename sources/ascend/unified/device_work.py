"""What the device did, from the unified database: tasks, kernels and communication."""

import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.schemas import raw
from rankhouse.sources.ascend.columns import as_id, op_state, translate, unless_control, unquoted
from rankhouse.sources.ascend.names import group_hash
from rankhouse.sources.ascend.unified.database import SPAN, UnifiedDatabase
from rankhouse.sources.ascend.unified.pmu import read_counters
from rankhouse.sources.batches import Batch, Batches, constant, null_where
from rankhouse.sources.io.sqlite.scan import integer

_TASK_KEY = {"task_key": integer("globalTaskId", required=True)}
_TASK_IDS = {
    "stream_id": integer("streamId"),
    "task_id": integer("taskId"),
    "context_id": integer("contextId"),
    "model_id": integer("modelId"),
    "connection_id": integer("connectionId"),
}
_KERNEL_NAMES = {
    "name": integer("name", required=True),
    "op_type": integer("opType"),
    "task_type": integer("taskType"),
}
_KERNEL_TEXTS = {
    "input_shapes": integer("inputShapes"),
    "input_data_types": integer("inputDataTypes"),
    "input_formats": integer("inputFormats"),
    "output_shapes": integer("outputShapes"),
    "output_data_types": integer("outputDataTypes"),
    "output_formats": integer("outputFormats"),
    "hf32_eligible": integer("hf32Eligible"),
}
_KERNEL_TRAITS = {
    "op_state": integer("opState"),
    # The newest files keep a blockDim that means something else, so blockNum comes first.
    "block_dim": integer("blockNum", "blockDim"),
    "mix_block_dim": integer("mixBlockNum", "mixBlockDim"),
}


def read_tasks(db: UnifiedDatabase) -> Batches:
    fields = SPAN | _TASK_KEY | _TASK_IDS | {"type": integer("taskType")}
    if lacking := [f.names[0] for f in _TASK_IDS.values() if db.lacks("TASK", f)]:
        db.notes.doubt(db.path, f"TASK has no {', '.join(lacking)}; what depends on it is empty")
    for rows in db.scan("TASK", fields, db.own_rows("TASK")):
        task_type = db.names(rows["type"], "TASK")
        typed = task_type
        if task_type.null_count:
            typed = task_type.cast(pa.string()).fill_null(raw.UNTYPED)
        yield Batch(
            raw.TASKS,
            db.span(rows, "TASK"),
            {name: as_id(rows[name]) for name in _TASK_IDS},
            task_key=rows["task_key"],
            host_type=task_type,
            device_type=typed,
        )


def read_kernels(db: UnifiedDatabase, *, only_as_labels: bool = False) -> Batches:
    kinds = {"COMPUTE_TASK_INFO": "compute", "COMMUNICATION_SCHEDULE_TASK_INFO": "schedule"}
    fields = _TASK_KEY | _KERNEL_NAMES | _KERNEL_TEXTS | _KERNEL_TRAITS
    for table, kind in kinds.items():
        for rows in db.scan(table, fields, db.own_rows(table, "globalTaskId")):
            unrecorded = pc.equal(rows["block_dim"], 0)
            named = {name: db.names(rows[name], table) for name in _KERNEL_NAMES}
            usual = constant("label" if only_as_labels else kind, len(unrecorded))
            yield Batch(
                raw.KERNELS,
                named,
                {name: db.names(rows[name], table, unquoted) for name in _KERNEL_TEXTS},
                task_key=rows["task_key"],
                counter_key=rows["task_key"],
                kind=unless_control(usual, named["task_type"], named["name"]),
                op_state=db.names(rows["op_state"], table, op_state),
                block_dim=null_where(rows["block_dim"], unrecorded),
                mix_block_dim=null_where(rows["mix_block_dim"], unrecorded),
            )
    if not only_as_labels:
        yield from read_counters(db)


def read_communication_ops(db: UnifiedDatabase) -> Batches:
    table = "COMMUNICATION_OP"
    texts = {
        "name": integer("opName", required=True),
        "op_type": integer("opType"),
        "group_name": integer("groupName"),
        "algorithm": integer("algType"),
    }
    ids = {
        "op_key": integer("opId"),
        "connection_id": integer("connectionId"),
        "group_size": integer("rankSize"),
    }
    others = {name: integer(name) for name in ("dataType", "count", "relay", "retry")}
    for rows in db.scan(table, SPAN | texts | ids | others, db.own_rows(table, "connectionId")):
        named = {name: db.names(rows[name], table) for name in texts}
        yield Batch(
            raw.COMMUNICATION_OPS,
            db.span(rows, table),
            named,
            {name: as_id(rows[name]) for name in ids},
            group_hash=translate(named["group_name"], group_hash),
            data_type=db.enum(rows["dataType"], "ENUM_HCCL_DATA_TYPE"),
            element_count=null_where(rows["count"], pc.less(rows["count"], 0)),
            relay=pc.greater(rows["relay"], 0),
            retry=pc.greater(rows["retry"], 0),
        )


def read_communication_pieces(db: UnifiedDatabase, *, with_times: bool = False) -> Batches:
    """Read the pieces. They need `with_times` if the capture's tasks come from another file."""
    table = "COMMUNICATION_TASK_INFO"
    ids = {
        "op_key": integer("opId", required=True),
        "plane_id": integer("planeId"),
        "src_position": integer("srcRank"),
        "dst_position": integer("dstRank"),
    }
    others = ("taskType", "size", "transportType", "linkType")
    fields = ids | {name: integer(name) for name in others}
    if with_times and db.has("TASK"):
        fields |= SPAN
        source = f"""(
            SELECT piece.*, startNs, endNs FROM {table} AS piece JOIN TASK USING (globalTaskId)
            ORDER BY piece.rowid, TASK.rowid LIMIT -1
        )"""
    else:
        fields |= _TASK_KEY
        source = None
    for rows in db.scan(table, fields, db.own_rows(table, "globalTaskId"), source):
        yield Batch(
            raw.COMMUNICATION_PIECES,
            db.span(rows, table) if source else {"task_key": rows["task_key"]},
            {name: as_id(rows[name]) for name in ids},
            piece_type=db.names(rows["taskType"], table),
            size_bytes=null_where(rows["size"], pc.less(rows["size"], 0)),
            transport=db.enum(rows["transportType"], "ENUM_HCCL_TRANSPORT_TYPE"),
            link_type=db.enum(rows["linkType"], "ENUM_HCCL_LINK_TYPE"),
        )


def outermost_kernels(db: UnifiedDatabase, count: int) -> pa.Table:
    """Return the names and times of the first and the last kernels."""
    columns = {"name": pa.string(), "start_ns": pa.int64(), "duration_ns": pa.int64()}
    kernels = f"""
        SELECT CAST(value AS TEXT), CAST(startNs AS INTEGER), CAST(endNs - startNs AS INTEGER)
        FROM TASK JOIN COMPUTE_TASK_INFO AS kernel USING (globalTaskId)
        JOIN STRING_IDS ON STRING_IDS.id = kernel.name {db.own_rows("TASK")} ORDER BY startNs
    """
    rows = {row for end in ("ASC", "DESC") for row in db.rows(f"{kernels} {end} LIMIT {count}")}
    return pa.Table.from_pylist(
        [dict(zip(columns, row, strict=True)) for row in rows], pa.schema(columns)
    )
