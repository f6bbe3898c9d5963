"""`analysis.db`: the vendor's own step and communication summaries.

msprof's and MindSpore's `communication_analyzer.db` has the same tables of ops, but no steps.
"""

import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.schemas import raw, recorded
from rankhouse.sources.ascend.names import NO_STEP, ON_NODE_LINKS, step_number
from rankhouse.sources.batches import Batch, Batches, Columns
from rankhouse.sources.io.sqlite.scan import Database, Field, integer, real, text

_US, _MS, _MB = 10**3, 10**6, 10**6
_OP = {
    "step": text("step"),
    "name": text("hccl_op_name", required=True),
    "group_hash": text("group_name"),
}
_TRANSFER = {
    "link_type": text("transport_type", required=True),
    "size_bytes": integer("transit_size", scale=_MB, required=True),
    "transit_ns": integer("transit_time", scale=_MS, required=True),
}
_NOT_A_TOTAL = "hccl_op_name != 'Total Op Info'"


def read_step_trace(db: Database, device: int | None) -> Batches:
    times = {
        "computing_ns": "computing",
        "communication_ns": "communication",
        "overlapped_ns": "overlapped",
        "exposed_communication_ns": "communication_not_overlapped",
        "free_ns": "free",
        "bubble_ns": "bubble",
        "preparing_ns": "preparing",
    }
    fields = {key: integer(name, scale=_US) for key, name in times.items()}
    is_shared = device is not None and "deviceId" in db.columns("StepTraceTime")
    own_rows = f"WHERE deviceId = {device}" if is_shared else ""
    for rows in db.scan("StepTraceTime", fields | {"step": text("step")}, own_rows):
        yield Batch(raw.VENDOR_STEPS, _with_step_number(rows))


def read_communication(db: Database) -> Batches:
    times = {
        "start_ns": integer("start_timestamp", scale=_US, required=True),
        "duration_ns": integer("elapse_time", scale=_MS, required=True),
        "transit_ns": integer("transit_time", scale=_MS),
        "wait_ns": integer("wait_time", scale=_MS),
        "synchronization_ns": integer("synchronization_time", scale=_MS),
        "idle_ns": integer("idle_time", scale=_MS),
    }
    for rows in db.scan("CommAnalyzerTime", _OP | times, f"WHERE {_NOT_A_TOTAL}"):
        yield Batch(raw.VENDOR_COMMUNICATION, _with_step_number(rows))

    # There is a row per packet size, each with the op's totals, and SDMA repeats the links.
    step = "" if db.lacks("CommAnalyzerBandwidth", _OP["step"]) else "step, "
    op = f"{step}hccl_op_name, group_name"
    per_link = f"""(
        SELECT {op}, transport_type, transit_size, transit_time, large_packet_ratio,
            sum(count) AS count,
            max(transport_type IN {ON_NODE_LINKS}) OVER (PARTITION BY {op}) AS has_links
        FROM CommAnalyzerBandwidth WHERE transit_size > 0 AND {_NOT_A_TOTAL}
        GROUP BY {op}, transport_type ORDER BY {op}, transport_type LIMIT -1
    )"""
    packets = {"packets": integer("count"), "large_packet_ratio": real("large_packet_ratio")}
    own_link = "WHERE transport_type != 'SDMA' OR NOT has_links"
    for rows in db.scan("CommAnalyzerBandwidth", _OP | _TRANSFER | packets, own_link, per_link):
        yield Batch(recorded.COMMUNICATION_BANDWIDTH, _with_step_number(rows))


def read_communication_matrix(db: Database) -> Batches:
    fields: dict[str, Field] = _TRANSFER | {
        "step": text("step"),
        "group_hash": text("group_name"),
        "src_position": integer("src_rank", required=True),
        "dst_position": integer("dst_rank", required=True),
    }
    # Entries are totals or single ops, except for the examples that repeat one op of a total.
    examples = ("*-top[0-9]", "*-middle", "*-bottom[0-9]")
    totals = f"WHERE {_NOT_A_TOTAL}" + "".join(
        f" AND hccl_op_name NOT GLOB '{e}'" for e in examples
    )
    for rows in db.scan("CommAnalyzerMatrix", fields, totals):
        yield Batch(raw.VENDOR_LINKS, _with_step_number(rows))


def _with_step_number(rows: Columns) -> Columns:
    labels = pc.dictionary_encode(rows["step"])
    numbers = pa.array(map(step_number, labels.dictionary.to_pylist()), pa.int64())
    return {**rows, "step": numbers.take(labels.indices).fill_null(NO_STEP)}
