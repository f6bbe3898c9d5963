"""The CSV files and the communication summaries of the text form, as CANN 8.3 writes them."""

import csv
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from . import recording, summaries
from .cluster import Cluster
from .hardware import CUBE_CORES, FREQUENCY_MHZ, MISSING, NO_ID
from .recording import microseconds
from .summaries import Traffic, Window
from .timeline import CommunicationOp, Kernel, RankTimeline
from .workload import describe

_Record = Mapping[str, object]

_KERNEL_COLUMNS = (
    "Device_id,Model ID,Task ID,Stream ID,Name,Type,OP State,Accelerator Core,Start Time(us),"
    "Duration(us),Wait Time(us),Block Dim,Mix Block Dim,HF32 Eligible,Input Shapes,"
    "Input Data Types,Input Formats,Output Shapes,Output Data Types,Output Formats,Context ID"
)
_LEVEL_0_KERNEL_COLUMNS = (
    "Device_id,Name,Type,Accelerator Core,Start Time(us),Duration(us),Wait Time(us),Block Dim"
)
_TOTAL_TIME_COLUMNS = {"aic_total_time": "aicore_time(us)", "aiv_total_time": "aiv_time(us)"}
_DATABASE_ONLY_COUNTERS = ("aiv_mac_", "aiv_mte1_")
_MEBIBYTE = 2**20


def write_text_files(output: Path, cluster: Cluster, timeline: RankTimeline) -> None:
    windows = summaries.windows(timeline, cluster.step_marks)
    _write_kernel_details(output / "kernel_details.csv", cluster, timeline)
    _write_step_trace(output / "step_trace_time.csv", timeline, windows)
    _write_memory(output, timeline)
    if cluster.level == 0:
        return
    _write_statistics(output, timeline)
    if timeline.communication_ops:
        for name, summarise in (("communication", _op_summary), ("communication_matrix", _matrix)):
            content = {window.label: summarise(window) for window in windows}
            (output / f"{name}.json").write_text(json.dumps(content), encoding="utf-8")


def _write_csv(path: Path, header: str, rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header.split(","))
        writer.writerows(rows)


def _timestamp(nanoseconds: int | None) -> str:
    return "" if nanoseconds is None else microseconds(nanoseconds) + "\t"


def _mebibytes(sizes: Iterable[int | None]) -> Iterator[float | None]:
    return (None if size is None else size / _MEBIBYTE for size in sizes)


def _write_kernel_details(path: Path, cluster: Cluster, timeline: RankTimeline) -> None:
    columns = (_KERNEL_COLUMNS if cluster.level else _LEVEL_0_KERNEL_COLUMNS).split(",")
    if cluster.step_marks:
        columns.insert(0, "Step Id")
    if cluster.recorded_counters:
        columns += _counter_cells(timeline.kernels[0])

    def row(work: Kernel | CommunicationOp, wait_ns: int) -> list[object]:
        cells: dict[str, object] = {
            "Step Id": work.step,
            "Device_id": timeline.device_id,
            "Model ID": NO_ID,
            "Name": work.name,
            "Type": work.op_type if cluster.level else MISSING,
            "Start Time(us)": _timestamp(work.start_ns),
            "Duration(us)": microseconds(work.duration_ns),
            "Wait Time(us)": microseconds(wait_ns),
            "Block Dim": 0,
        }
        if isinstance(work, CommunicationOp):
            cells["Accelerator Core"] = "COMMUNICATION"
        elif cluster.level:
            cells |= {**_kernel_cells(work), **_counter_cells(work)}
        return [cells.get(column, MISSING) for column in columns]

    rows = (row(work, wait_ns) for work, wait_ns in summaries.with_waits(timeline))
    _write_csv(path, ",".join(columns), rows)


def _kernel_cells(kernel: Kernel) -> _Record:
    cells: dict[str, object] = {
        "Task ID": kernel.task_id,
        "Stream ID": kernel.stream_id,
        "OP State": "static",
        "Accelerator Core": kernel.task_type,
        "Block Dim": kernel.block_dim,
        "Mix Block Dim": kernel.mix_block_dim,
        "HF32 Eligible": "NO",
        "Context ID": 0 if kernel.is_mix else MISSING,
    }
    for side, tensors in (("Input", kernel.inputs), ("Output", kernel.outputs)):
        columns = f"{side} Shapes", f"{side} Data Types", f"{side} Formats"
        cells.update(zip(columns, describe(tensors), strict=True))
    return cells


def _counter_cells(kernel: Kernel) -> _Record:
    cells: dict[str, object] = {}
    for name, value in kernel.counters.items():
        if name.startswith(_DATABASE_ONLY_COUNTERS):
            continue
        if name.endswith("_time"):
            cells[_TOTAL_TIME_COLUMNS.get(name, f"{name}(us)")] = value / 1000
        else:
            cells[name] = value
    if "aic_mac_ratio" in cells:
        available_cycles = FREQUENCY_MHZ * CUBE_CORES * kernel.duration_ns / 1000
        utilization = kernel.counters["aic_total_cycles"] / available_cycles
        cells["cube_utilization(%)"] = round(100 * utilization, 3)
    return cells


def _write_step_trace(path: Path, timeline: RankTimeline, windows: list[Window]) -> None:
    _write_csv(
        path,
        "Device_id,Step,Computing,Communication(Not Overlapped),Overlapped,Communication,Free,"
        "Stage,Bubble,Communication(Not Overlapped and Exclude Receive),Preparing",
        (
            (timeline.device_id, window.step, *map(microseconds, times_ns.values()))
            for window in windows
            for times_ns in [summaries.step_trace_ns(window)]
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
    _write_csv(
        output / "api_statistic.csv",
        "Device_id,Level,API Name,Time(us),Count,Avg(us),Min(us),Max(us),Variance",
        api_rows,
    )

    kernel_ns = sum(kernel.duration_ns for kernel in timeline.kernels)
    op_rows = []
    for op, durations in summaries.op_durations(timeline).items():
        percent = round(100 * sum(durations) / kernel_ns, 3)
        op_rows.append((timeline.device_id, *op, len(durations), *_spread_us(durations), percent))
    _write_csv(
        output / "op_statistic.csv",
        "Device_id,OP Type,Core Type,Count,Total Time(us),Min Time(us),Avg Time(us),Max Time(us),"
        "Ratio(%)",
        op_rows,
    )


def _spread_us(durations: list[int]) -> Iterator[str]:
    """Yield the total, the least, the mean and the most."""
    total = sum(durations)
    return map(microseconds, (total, min(durations), round(total / len(durations)), max(durations)))


def _write_memory(output: Path, timeline: RankTimeline) -> None:
    device = f"NPU:{timeline.device_id}"
    place = recording.STREAM_POINTER, device
    samples = list(recording.memory_samples(timeline))
    process_rows = [
        ("APP", _timestamp(at_ns), None, sum(modules.values()) / _MEBIBYTE, None, None, device)
        for at_ns, modules in samples
    ]
    allocator_rows = [
        (
            component,
            _timestamp(use.at_ns),
            *_mebibytes((use.allocated, use.reserved, use.allocated)),
            *place,
        )
        for use in timeline.memory_use
        for component in recording.MEMORY_COMPONENTS
    ]
    _write_csv(
        output / "memory_record.csv",
        "Component,Timestamp(us),Total Allocated(MB),Total Reserved(MB),Total Active(MB),"
        "Stream Ptr,Device Type",
        [*process_rows, *allocator_rows],
    )
    _write_csv(
        output / "operator_memory.csv",
        "Name,Size(KB),Allocation Time(us),Release Time(us),Active Release Time(us),Duration(us),"
        "Active Duration(us),Allocation Total Allocated(MB),Allocation Total Reserved(MB),"
        "Allocation Total Active(MB),Release Total Allocated(MB),Release Total Reserved(MB),"
        "Release Total Active(MB),Stream Ptr,Device Type",
        (
            (
                block.name,
                block.size / 1024,
                *map(_timestamp, recording.block_times(block)),
                *_mebibytes(recording.block_totals(block)),
                *place,
            )
            for block in timeline.memory_blocks
        ),
    )
    _write_csv(
        output / "npu_module_mem.csv",
        "Device_id,Component,Timestamp(us),Total Reserved(MB),Device",
        (
            (timeline.device_id, module, _timestamp(at_ns), reserved / _MEBIBYTE, device)
            for at_ns, modules in samples
            for module, reserved in modules.items()
        ),
    )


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
