"""`analysis.db`: the vendor's step and communication summaries."""

from collections.abc import Iterator
from pathlib import Path

from . import summaries
from .cluster import Cluster
from .database import Row, new_database
from .summaries import Window
from .timeline import RankTimeline


def write_analysis_db(path: Path, cluster: Cluster, timeline: RankTimeline) -> None:
    windows = summaries.windows(timeline, cluster.step_marks)
    with new_database(path) as db:
        db.create(
            "StepTraceTime",
            "step TEXT, computing NUMERIC, communication_not_overlapped NUMERIC, "
            "overlapped NUMERIC, communication NUMERIC, free NUMERIC, stage NUMERIC, "
            "bubble NUMERIC, communication_not_overlapped_and_exclude_receive NUMERIC, "
            "preparing NUMERIC",
            (
                (window.step, *(ns / 1000 for ns in summaries.step_trace_ns(window).values()))
                for window in windows
            ),
        )
        if cluster.level == 0 or not timeline.communication_ops:
            return
        db.create(
            "CommAnalyzerBandwidth",
            "hccl_op_name TEXT, group_name TEXT, transport_type TEXT, transit_size NUMERIC, "
            "transit_time NUMERIC, bandwidth NUMERIC, large_packet_ratio NUMERIC, "
            "package_size NUMERIC, count NUMERIC, total_duration NUMERIC, step TEXT, type TEXT",
            (row for window in windows for row in _bandwidth_rows(window)),
        )
        db.create(
            "CommAnalyzerMatrix",
            "hccl_op_name TEXT, group_name TEXT, src_rank TEXT, dst_rank TEXT, "
            "transport_type TEXT, transit_size NUMERIC, transit_time NUMERIC, bandwidth NUMERIC, "
            "step TEXT, type TEXT, op_name TEXT",
            (row for window in windows for row in _matrix_rows(window)),
        )
        db.create(
            "CommAnalyzerTime",
            "hccl_op_name TEXT, group_name TEXT, start_timestamp NUMERIC, elapse_time NUMERIC, "
            "transit_time NUMERIC, wait_time NUMERIC, synchronization_time NUMERIC, "
            "idle_time NUMERIC, step TEXT, type TEXT",
            (row for window in windows for row in _time_rows(window)),
        )


def _time_rows(window: Window) -> Iterator[Row]:
    for op in window.ops:
        milliseconds = (ns / 1e6 for ns in summaries.communication_times_ns(op).values())
        yield op.name, op.group.hash, op.start_ns / 1000, *milliseconds, window.label, op.kind


def _bandwidth_rows(window: Window) -> Iterator[Row]:
    """Yield a row per packet size, each repeating the totals of its op."""
    for op in window.ops:
        for traffic in summaries.traffic_by_transport([op]):
            if not traffic.pieces:
                continue
            totals = (*_totals(traffic), traffic.large_packet_ratio)
            for size, packets in (traffic.size_distribution or {0: (0, 0)}).items():
                yield op.name, op.group.hash, *totals, size, *packets, window.label, op.kind


def _matrix_rows(window: Window) -> Iterator[Row]:
    for entry in summaries.link_matrix(window):
        link = entry.name, entry.group_hash, entry.src, entry.dst
        yield *link, *_totals(entry.traffic), window.label, entry.kind, entry.op_name


def _totals(traffic: summaries.Traffic) -> Row:
    return traffic.transport, traffic.megabytes, traffic.milliseconds, traffic.bandwidth
