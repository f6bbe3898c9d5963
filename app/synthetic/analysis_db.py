"""The vendor's summaries as databases: `analysis.db` and `communication_analyzer.db`."""

from collections.abc import Iterator
from pathlib import Path

from . import summaries
from .cluster import Cluster
from .database import Row, new_database
from .summaries import Window
from .timeline import CommunicationOp, RankTimeline

_BANDWIDTH_COLUMNS = (
    "hccl_op_name TEXT, group_name TEXT, transport_type TEXT, transit_size NUMERIC, "
    "transit_time NUMERIC, bandwidth NUMERIC, large_packet_ratio NUMERIC, "
    "package_size NUMERIC, count NUMERIC, total_duration NUMERIC"
)
_MATRIX_COLUMNS = (
    "hccl_op_name TEXT, group_name TEXT, src_rank TEXT, dst_rank TEXT, "
    "transport_type TEXT, transit_size NUMERIC, transit_time NUMERIC, bandwidth NUMERIC"
)
_TIME_COLUMNS = (
    "hccl_op_name TEXT, group_name TEXT, start_timestamp NUMERIC, elapse_time NUMERIC, "
    "transit_time NUMERIC, wait_time NUMERIC, synchronization_time NUMERIC, idle_time NUMERIC"
)


def write_analysis_db(path: Path, cluster: Cluster, timeline: RankTimeline) -> None:
    """Write torch_npu's summaries, in which every row has its step."""
    windows = summaries.windows(cluster, timeline)
    ops = [(op, (window.label, op.kind)) for window in windows for op in window.ops]
    with new_database(path) as db:
        db.create(
            "StepTraceTime",
            "step TEXT, computing NUMERIC, communication_not_overlapped NUMERIC, "
            "overlapped NUMERIC, communication NUMERIC, free NUMERIC, stage NUMERIC, "
            "bubble NUMERIC, communication_not_overlapped_and_exclude_receive NUMERIC, "
            "preparing NUMERIC",
            (
                (window.step, *(ns / 1000 for ns in times_ns.values()))
                for window in windows
                for times_ns in [summaries.step_trace_ns(window, cluster.framework)]
            ),
        )
        if cluster.level == 0 or not ops:
            return
        db.create(
            "CommAnalyzerBandwidth",
            f"{_BANDWIDTH_COLUMNS}, step TEXT, type TEXT",
            ((*row, *labels) for op, labels in ops for row in _bandwidth_rows(op)),
        )
        db.create(
            "CommAnalyzerMatrix",
            f"{_MATRIX_COLUMNS}, step TEXT, type TEXT, op_name TEXT",
            (row for window in windows for row in _matrix_rows(window)),
        )
        db.create(
            "CommAnalyzerTime",
            f"{_TIME_COLUMNS}, step TEXT, type TEXT",
            ((*_time_row(op), *labels) for op, labels in ops),
        )


def write_communication_analyzer_db(path: Path, cluster: Cluster, timeline: RankTimeline) -> None:
    """Write msprof's summaries, which MindSpore copies: no steps, and the links of every op."""
    ops = timeline.communication_ops
    if cluster.level == 0 or not ops:
        return
    with new_database(path) as db:
        bandwidths = (row for op in ops for row in _bandwidth_rows(op))
        db.create("CommAnalyzerBandwidth", _BANDWIDTH_COLUMNS, bandwidths)
        links = (
            (op.name, op.group.hash, *ends, *_totals(traffic))
            for op in ops
            for ends, traffic in summaries.links_of(op).items()
        )
        db.create("CommAnalyzerMatrix", _MATRIX_COLUMNS, links)
        db.create("CommAnalyzerTime", _TIME_COLUMNS, map(_time_row, ops))


def _time_row(op: CommunicationOp) -> Row:
    milliseconds = (ns / 1e6 for ns in summaries.communication_times_ns(op).values())
    return op.name, op.group.hash, op.start_ns / 1000, *milliseconds


def _bandwidth_rows(op: CommunicationOp) -> Iterator[Row]:
    """Yield a row per packet size, each repeating the totals of the op."""
    for traffic in summaries.traffic_by_transport([op]):
        if not traffic.pieces:
            continue
        totals = (*_totals(traffic), traffic.large_packet_ratio)
        for size, packets in (traffic.size_distribution or {0: (0, 0)}).items():
            yield op.name, op.group.hash, *totals, size, *packets


def _matrix_rows(window: Window) -> Iterator[Row]:
    for entry in summaries.link_matrix(window):
        link = entry.name, entry.group_hash, entry.src, entry.dst
        yield *link, *_totals(entry.traffic), window.label, entry.kind, entry.op_name


def _totals(traffic: summaries.Traffic) -> Row:
    return traffic.transport, traffic.megabytes, traffic.milliseconds, traffic.bandwidth
