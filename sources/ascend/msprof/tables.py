"""The `sqlite/` databases of a `PROF_*` folder."""

from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.schemas import raw
from rankhouse.sources.ascend.columns import (
    as_id,
    as_name,
    op_state,
    translate,
    unless_control,
    unquoted,
)
from rankhouse.sources.ascend.msprof.counters import OFF_CORE_TYPE, ExportedIterations
from rankhouse.sources.ascend.msprof.ids import (
    GRAPH_IDS,
    TASK_IDS,
    CounterIds,
    iteration_of,
    key_of,
)
from rankhouse.sources.ascend.names import COMMUNICATION_TYPES
from rankhouse.sources.batches import Batch, Batches, checked_duration, null_where
from rankhouse.sources.io.sqlite.scan import Database, Field, Kind, integer, real, text

_US = 1000
_TENSORS = [
    f"{side}_{part}" for side in ("input", "output") for part in ("shapes", "data_types", "formats")
]


def _rows_of_device(
    db: Database, table: str, fields: Mapping[str, Field], device: int | None
) -> Iterator[dict[str, pa.Array]]:
    """Scan a table that devices may share. A WHERE clause would rule out the quick way to read."""
    if device is None or "device_id" not in db.columns(table):
        yield from db.scan(table, fields)
        return
    for rows in db.scan(table, {**fields, "device_id": integer("device_id")}):
        is_own = pc.equal(rows.pop("device_id"), device)
        if is_own.true_count == len(is_own):
            yield rows
        elif is_own.true_count:
            yield {name: column.filter(is_own) for name, column in rows.items()}


def describes(db: Database, table: str, device: int | None) -> bool:
    """Whether the table has rows of this device."""
    is_shared = device is not None and "device_id" in db.columns(table)
    own = f"WHERE device_id = {device}" if is_shared else ""
    return bool(db.select(table, "task_id", tail=f"{own} LIMIT 1"))


def communicates(db: Database, table: str) -> bool:
    """Whether the table describes any piece of a communication op."""
    pieces = f"WHERE task_type IN {COMMUNICATION_TYPES} LIMIT 1"
    return bool(db.select(table, "task_type", tail=pieces))


def read_tasks(db: Database, table: str, exported: ExportedIterations | None) -> Batches:
    """Read `AscendTask`, or the `task_time` table that stands in for it."""
    fields = TASK_IDS | GRAPH_IDS
    fields |= {
        "connection_id": integer("connection_id"),
        "host_type": text("host_task_type"),
        "device_type": text("device_task_type", "task_type", required=True),
        "start": integer("start_time", scale=1, required=True),
        "duration": real("duration", "duration_time", required=True),
        "start_fraction": Field(Kind.FRACTION, ("start_time",)),
    }
    for rows in db.scan(table, fields):
        never_ran = pc.less(rows["start"], 0)
        exact = null_where(rows["duration"], never_ran)
        duration = pc.round(exact)
        correction = pc.subtract(pc.round(pc.add(exact, rows["start_fraction"])), duration)
        ids = (*TASK_IDS, "model_id", "connection_id")
        task_key, iteration = key_of(rows), iteration_of(rows)
        if exported:
            iteration = pc.coalesce(iteration, exported.find(task_key, rows["start"]))
        host_type, device_type = rows["host_type"].fill_null(""), rows["device_type"]
        yield Batch(
            raw.TASKS,
            {name: as_id(rows[name]) for name in ids},
            task_key=task_key,
            iteration_id=iteration,
            host_type=pc.if_else(pc.equal(host_type, ""), "UNKNOWN", host_type),
            device_type=pc.if_else(pc.equal(device_type, ""), raw.UNTYPED, device_type),
            start_ns=null_where(rows["start"], never_ran),
            duration_ns=checked_duration(_whole(duration), db.path, table, db.notes),
            end_correction_ns=_whole(correction),
        )


def _whole(column: pa.Array) -> pa.Array:
    return column.cast(pa.int64(), safe=False)


def read_memory_copies(db: Database) -> Batches:
    table = "TsMemcpyCalculation"
    fields = {
        "stream_id": integer("stream_id"),
        "task_id": integer("task_id"),
        "kernel_name": text("name"),
        "host_type": text("type"),
        "start_ns": integer("start_time", scale=_US, required=True),
        "end": integer("end_time", scale=_US, required=True),
        "duration_ns": integer("duration", scale=_US, required=True),
    }
    for rows in db.scan(table, fields):
        length = pc.subtract(rows.pop("end"), rows["start_ns"])
        yield Batch(
            raw.TASKS,
            rows,
            is_memory_copy=pa.repeat(True, len(length)),
            device_type=rows["host_type"].fill_null(raw.UNTYPED),
            duration_ns=checked_duration(rows["duration_ns"], db.path, table, db.notes),
            end_correction_ns=pc.subtract(length, rows["duration_ns"]),
        )


def read_launches(db: Database, device: int | None) -> Batches:
    table = "HostTask"
    if "kernel_name" not in db.columns(table):
        return  # older releases record no names here
    fields = TASK_IDS | {
        "context_id": text("context_ids", required=True),
        "kernel_name": text("kernel_name"),
        "host_counter": integer("timestamp", scale=1),
    }
    for rows in _rows_of_device(db, table, fields, device):
        lists = pc.replace_substring(rows["context_id"], " ", "").fill_null("")
        well_formed = pc.match_substring_regex(lists, r"^\d{1,10}(,\d{1,10})*$")
        if well_formed.false_count:
            row = pa.table(rows).filter(pc.invert(well_formed)).slice(0, 1).to_pylist()[0]
            db.notes.loss(
                db.path,
                f"{table} loses {well_formed.false_count} of its rows: context_ids is no list "
                f"of numbers, as in {row['context_id']!r} of stream {row['stream_id']}, "
                f"task {row['task_id']}",
            )
        contexts = pc.split_pattern(null_where(lists, pc.invert(well_formed)), ",")
        owner = pc.list_parent_indices(contexts)
        spread = {name: column.take(owner) for name, column in rows.items()}
        spread["context_id"] = pc.list_flatten(contexts).cast(pa.int64())
        yield Batch(
            raw.LAUNCHES,
            task_key=key_of(spread),
            kernel_name=as_name(spread["kernel_name"]),
            host_counter=spread["host_counter"],
        )


def read_kernels(
    db: Database, table: str, device: int | None, ids: CounterIds, *, only_as_labels: bool
) -> Batches:
    """Read `TaskInfo`, or the `ge_summary` table that stands in for it."""

    def kind(task_type: str) -> str:
        # These rows are the pieces of a communication op, whose span is stored elsewhere.
        if only_as_labels or task_type in COMMUNICATION_TYPES:
            return "label"
        return "schedule" if task_type.startswith(COMMUNICATION_TYPES) else "compute"

    texts = {"name": "op_name", "hf32_eligible": "op_flag"}
    texts |= {name: name for name in ("op_type", "task_type")}
    fields = TASK_IDS | GRAPH_IDS | {key: text(name) for key, name in texts.items()}
    fields |= {name: text(name) for name in (*_TENSORS, "op_state")}
    fields |= {
        "block_dim": integer("block_num", "block_dim"),
        "mix_block_dim": integer("mix_block_num", "mix_block_dim"),
    }
    for rows in _rows_of_device(db, table, fields, device):
        unrecorded = pc.equal(rows["block_dim"], 0)
        task_type = rows["task_type"].fill_null("")
        counter_key = key_of(rows, ids)
        if not ids.batch:  # after the id wraps around, it may be that of a task without counters
            off_core = pc.match_substring_regex(task_type, OFF_CORE_TYPE)
            counter_key = null_where(counter_key, off_core)
        named = {name: as_name(rows[name]) for name in texts}
        usual = translate(task_type, kind)
        yield Batch(
            raw.KERNELS,
            named,
            {name: translate(rows[name], unquoted) for name in _TENSORS},
            task_key=key_of(rows),
            counter_key=counter_key,
            kind=unless_control(usual, named["task_type"], named["name"]),
            op_state=translate(rows["op_state"], op_state),
            block_dim=null_where(rows["block_dim"], unrecorded),
            mix_block_dim=null_where(rows["mix_block_dim"], unrecorded),
            model_id=as_id(rows["model_id"]),
            iteration_id=iteration_of(rows),
        )


def read_iterations(db: Database, rank: int, clock_offset_ns: int) -> Batches:
    fields = {
        "model_id": integer("model_id", required=True),
        "iteration_id": integer("iteration_id", required=True),
        "end": integer("iteration_end", scale=_US, required=True),
        "length": integer("iteration_time", scale=_US),
    }
    for rows in db.scan(f"ClusterStepTrace_{rank}", fields, "WHERE iteration_end > 0"):
        end = pc.add(rows["end"], clock_offset_ns)
        length = null_where(rows["length"], pc.equal(rows["length"], 0))
        yield Batch(
            raw.ITERATIONS,
            model_id=as_id(rows["model_id"]),
            iteration_id=rows["iteration_id"],
            start_ns=pc.subtract(end, length),
            end_ns=end,
        )
