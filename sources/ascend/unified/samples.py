"""Memory, frequency and bandwidth readings from the unified database."""

import pyarrow.compute as pc

from rankhouse.schemas import recorded
from rankhouse.sources.ascend.unified.database import UnifiedDatabase
from rankhouse.sources.batches import Batch, Batches, constant
from rankhouse.sources.io.sqlite.scan import integer, real

_TIME = {"time_ns": integer("timestampNs", "timestamp", "time_stamp", required=True)}
_MEMORY_RECORD = _TIME | {
    "component": integer("component"),
    "allocated_bytes": integer("totalAllocated", "total_allocated"),
    "reserved_bytes": integer("totalReserved", "total_reserved"),
    "active_bytes": integer("totalActive", "total_active"),
}
_OP_MEMORY = {
    "name": integer("name"),
    "size_bytes": integer("size", required=True),
    "allocation_ns": integer("allocationTime", "allocation_time"),
    "release_ns": integer("releaseTime", "release_time"),
    "active_release_ns": integer("activeReleaseTime", "active_release_time"),
    "allocated_bytes": integer("allocationTotalAllocated", "allocation_total_allocated"),
    "reserved_bytes": integer("allocationTotalReserved", "allocation_total_reserved"),
}
_NPU_OP_MEM = _TIME | {
    "name": integer("operatorName"),
    "action": integer("type"),
    "size_bytes": integer("size"),
    "allocated_bytes": integer("totalAllocate"),
    "reserved_bytes": integer("totalReserve"),
}
_AICORE_FREQ = _TIME | {"mhz": integer("freq", required=True)}
_SOC_LEVELS = _TIME | {
    "l2_buffer_level": integer("l2BufferBwLevel"),
    "mata_level": integer("mataBwLevel"),
}
_TRAFFIC = _TIME | {
    "channel": integer("hbmId", "llcId"),
    "direction": integer("type", "mode"),
    "bytes_per_s": real("bandwidth", "throughput", required=True),
    "hit_percent": real("hitRate"),
}


def read_samples(db: UnifiedDatabase) -> Batches:
    for source, table, fields, texts in (
        ("MEMORY_RECORD", recorded.MEMORY_RECORDS, _MEMORY_RECORD, ["component"]),
        ("OP_MEMORY", recorded.OPERATOR_MEMORY, _OP_MEMORY, ["name"]),
        ("AICORE_FREQ", recorded.FREQUENCIES, _AICORE_FREQ, []),
        ("SOC_BANDWIDTH_LEVEL", recorded.SOC_BANDWIDTH_LEVELS, _SOC_LEVELS, []),
    ):
        for rows in db.scan(source, fields, db.own_rows(source)):
            yield Batch(table, rows, {name: db.names(rows[name], source) for name in texts})

    usage = _TIME | {name: integer(name) for name in ("type", "hbm", "ddr")}
    for rows in db.scan("NPU_MEM", usage, db.own_rows("NPU_MEM")):
        component = db.names(rows["type"], "NPU_MEM", str.upper)
        reserved = pc.add(rows["hbm"].fill_null(0), rows["ddr"].fill_null(0))
        yield Batch(recorded.MEMORY_RECORDS, rows, component=component, reserved_bytes=reserved)

    modules = _TIME | {"module": integer("moduleId"), "reserved_bytes": integer("totalReserved")}
    for rows in db.scan("NPU_MODULE_MEM", modules, db.own_rows("NPU_MODULE_MEM")):
        yield Batch(recorded.MODULE_MEMORY, rows, module=db.enum(rows["module"], "ENUM_MODULE"))

    for memory in ("HBM", "LLC"):
        for rows in db.scan(memory, _TRAFFIC, db.own_rows(memory)):
            yield Batch(
                recorded.MEMORY_BANDWIDTH,
                memory=constant(memory, len(rows["time_ns"])),
                channel=rows["channel"],
                direction=db.names(rows["direction"], memory),
                time_ns=rows["time_ns"],
                gb_per_s=pc.divide(rows["bytes_per_s"], 1e9),
                hit_rate=pc.divide(rows["hit_percent"], 100.0),
            )


def read_graph_memory(db: UnifiedDatabase) -> Batches:
    table = "NPU_OP_MEM"
    for rows in db.scan(table, _NPU_OP_MEM, db.own_rows(table)):
        texts = {name: db.names(rows[name], table) for name in ("name", "action")}
        yield Batch(recorded.GRAPH_MEMORY, rows, texts)
