"""Memory and frequency readings from the unified database."""

import pyarrow.compute as pc

from rankhouse.schemas import recorded
from rankhouse.schemas.model import Table
from rankhouse.sources.batches import Batch, Batches
from rankhouse.sources.sqlite.scan import Field, integer
from rankhouse.sources.sqlite.unified import UnifiedDatabase

_TIME = {"time_ns": integer("timestampNs", "timestamp", "time_stamp", required=True)}


def read_samples(db: UnifiedDatabase) -> Batches:
    yield from _read(
        db,
        "MEMORY_RECORD",
        recorded.MEMORY_RECORDS,
        {"component": integer("component")},
        _TIME
        | {
            "allocated_bytes": integer("totalAllocated", "total_allocated"),
            "reserved_bytes": integer("totalReserved", "total_reserved"),
            "active_bytes": integer("totalActive", "total_active"),
        },
    )
    yield from _read(
        db,
        "OP_MEMORY",
        recorded.OPERATOR_MEMORY,
        {"name": integer("name")},
        {
            "size_bytes": integer("size", required=True),
            "allocation_ns": integer("allocationTime", "allocation_time"),
            "release_ns": integer("releaseTime", "release_time"),
            "active_release_ns": integer("activeReleaseTime", "active_release_time"),
            "allocated_bytes": integer("allocationTotalAllocated", "allocation_total_allocated"),
            "reserved_bytes": integer("allocationTotalReserved", "allocation_total_reserved"),
        },
    )
    yield from _read(
        db,
        "NPU_OP_MEM",
        recorded.GRAPH_MEMORY,
        {"name": integer("operatorName"), "action": integer("type")},
        _TIME
        | {
            "size_bytes": integer("size"),
            "allocated_bytes": integer("totalAllocate"),
            "reserved_bytes": integer("totalReserve"),
        },
    )
    frequency = _TIME | {"mhz": integer("freq", required=True)}
    yield from _read(db, "AICORE_FREQ", recorded.FREQUENCIES, {}, frequency)

    usage = _TIME | {name: integer(name) for name in ("type", "hbm", "ddr")}
    for rows in db.scan("NPU_MEM", usage, db.own_rows("NPU_MEM")):
        yield Batch(
            recorded.MEMORY_RECORDS,
            {
                "component": db.names(rows["type"], "NPU_MEM", str.upper),
                "time_ns": rows["time_ns"],
                "reserved_bytes": pc.add(rows["hbm"].fill_null(0), rows["ddr"].fill_null(0)),
            },
        )

    modules = _TIME | {"module": integer("moduleId"), "reserved_bytes": integer("totalReserved")}
    for rows in db.scan("NPU_MODULE_MEM", modules, db.own_rows("NPU_MODULE_MEM")):
        module = db.enum(rows["module"], "ENUM_MODULE")
        yield Batch(recorded.MODULE_MEMORY, rows | {"module": module})


def _read(
    db: UnifiedDatabase,
    source: str,
    target: Table,
    names: dict[str, Field],
    numbers: dict[str, Field],
) -> Batches:
    for rows in db.scan(source, names | numbers, db.own_rows(source)):
        yield Batch(target, rows | {name: db.names(rows[name], source) for name in names})
