"""The CSV files and the communication summaries of the text form, as CANN 8.3 writes them."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from . import summaries
from .cluster import Cluster
from .csv_file import write_csv
from .kernel_details import write_kernel_details
from .memory_files import write_memory_files
from .recording import microseconds
from .summaries import Traffic, Window
from .timeline import CommunicationOp, RankTimeline

_Record = Mapping[str, object]

_STEP_TRACE_COLUMNS = (
    "Step,Computing,Communication(Not Overlapped),Overlapped,Communication,Free,"
    "Stage,Bubble,Communication(Not Overlapped and Exclude Receive),Preparing"
)


def write_text_files(output: Path, cluster: Cluster, timeline: RankTimeline) -> None:
    windows = summaries.windows(cluster, timeline)
    write_kernel_details(output / "kernel_details.csv", cluster, timeline)
    _write_step_trace(output / "step_trace_time.csv", cluster, timeline, windows)
    write_memory_files(output, cluster, timeline)
    if cluster.level == 0:
        return
    _write_statistics(output, timeline)
    if timeline.communication_ops:
        for name, summarise in (("communication", _op_summary), ("communication_matrix", _matrix)):
            content = {window.label: summarise(window) for window in windows}
            (output / f"{name}.json").write_text(json.dumps(content), encoding="utf-8")


def _write_step_trace(
    path: Path, cluster: Cluster, timeline: RankTimeline, windows: list[Window]
) -> None:
    device = {"Device_id": timeline.device_id} if cluster.framework == "pytorch" else {}
    write_csv(
        path,
        ",".join([*device, _STEP_TRACE_COLUMNS]),
        (
            (*device.values(), window.step, *map(microseconds, times_ns.values()))
            for window in windows
            for times_ns in [summaries.step_trace_ns(window, cluster.framework)]
        ),
    )


def _write_statistics(output: Path, timeline: RankTimeline) -> None:
    api_rows = []
    for api, durations in summaries.api_durations(timeline).items():
        total, least, mean, most = _spread_us(durations)
        calls = len(durations)
        squares = calls * sum(duration**2 for duration in durations) - sum(durations) ** 2
        variance = round(squares / calls**2 / 1e6, 3)
        api_rows.append(("host", *api, total, calls, mean, least, most, variance))
    write_csv(
        output / "api_statistic.csv",
        "Device_id,Level,API Name,Time(us),Count,Avg(us),Min(us),Max(us),Variance",
        api_rows,
    )

    kernel_ns = sum(kernel.duration_ns for kernel in timeline.kernels)
    op_rows = []
    for op, durations in summaries.op_durations(timeline).items():
        percent = round(100 * sum(durations) / kernel_ns, 3)
        op_rows.append((timeline.device_id, *op, len(durations), *_spread_us(durations), percent))
    write_csv(
        output / "op_statistic.csv",
        "Device_id,OP Type,Core Type,Count,Total Time(us),Min Time(us),Avg Time(us),Max Time(us),"
        "Ratio(%)",
        op_rows,
    )


def _spread_us(durations: list[int]) -> Iterator[str]:
    """Yield the total, the least, the mean and the most."""
    total = sum(durations)
    return map(microseconds, (total, min(durations), round(total / len(durations)), max(durations)))


def _op_summary(window: Window) -> _Record:
    summary: dict[str, dict[str, object]] = {"p2p": {}, "collective": {}}
    for kind, entries in summary.items():
        ops = [op for op in window.ops if op.kind == kind]
        for op in ops:
            start = {"Start Timestamp(us)": op.start_ns / 1000}
            entries[f"{op.name}@{op.group.hash}"] = {
                "Communication Time Info": start | _time_info([op]),
                "Communication Bandwidth Info": _bandwidth_info([op]),
            }
        if ops:
            entries["Total Op Info"] = {
                "Communication Time Info": _time_info(ops),
                "Communication Bandwidth Info": _bandwidth_info(ops),
            }
    return summary


def _time_info(ops: list[CommunicationOp]) -> dict[str, float]:
    splits = [summaries.communication_times_ns(op) for op in ops]
    totals_ns = {part: sum(split[part] for split in splits) for part in splits[0]}
    info = {f"{part} Time(ms)": total_ns / 1e6 for part, total_ns in totals_ns.items()}
    for part in ("Wait", "Synchronization"):
        with_transit_ns = totals_ns[part] + totals_ns["Transit"]
        info[f"{part} Time Ratio"] = round(totals_ns[part] / max(1, with_transit_ns), 4)
    return info


def _bandwidth_info(ops: list[CommunicationOp]) -> _Record:
    return {
        traffic.transport: {
            **_transit(traffic),
            "Large Packet Ratio": traffic.large_packet_ratio,
            "Size Distribution": traffic.size_distribution,
        }
        for traffic in summaries.traffic_by_transport(ops)
    }


def _matrix(window: Window) -> _Record:
    matrix: dict[str, Any] = {"p2p": {}, "collective": {}}
    for entry in summaries.link_matrix(window):
        links = matrix[entry.kind].setdefault(f"{entry.name}@{entry.group_hash}", {})
        links[f"{entry.src}-{entry.dst}"] = {
            "Transport Type": entry.traffic.transport,
            **_transit(entry.traffic),
            **({"Op Name": entry.op_name} if entry.op_name else {}),
        }
    return matrix


def _transit(traffic: Traffic) -> _Record:
    return {
        "Transit Size(MB)": traffic.megabytes,
        "Transit Time(ms)": traffic.milliseconds,
        "Bandwidth(GB/s)": traffic.bandwidth,
    }
