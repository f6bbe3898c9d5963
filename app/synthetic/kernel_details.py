"""`kernel_details.csv`: a row for each kernel and each communication op."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from . import summaries
from .cluster import Cluster, marks_steps
from .csv_file import timestamp, write_csv
from .hardware import AIV_BLOCKS, CUBE_CORES, FREQUENCY_MHZ, MISSING
from .recording import microseconds
from .timeline import AIV_KERNEL, CommunicationOp, Kernel, RankTimeline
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


def write_kernel_details(path: Path, cluster: Cluster, timeline: RankTimeline) -> None:
    columns = _columns(cluster, timeline)
    rows = ([cells.get(name, MISSING) for name in columns] for cells in _rows(cluster, timeline))
    write_csv(path, ",".join(columns), rows)


def _columns(cluster: Cluster, timeline: RankTimeline) -> list[str]:
    columns = (_KERNEL_COLUMNS if cluster.level else _LEVEL_0_KERNEL_COLUMNS).split(",")
    if cluster.recorded_counters and timeline.kernels:
        columns += _counter_cells(timeline.kernels[0])
    has_steps = marks_steps(cluster, timeline.rank)
    if cluster.framework == "pytorch":
        return ["Step Id", *columns] if has_steps else columns
    columns.remove("Device_id")
    # MindSpore gives no step to the kernels of a whole graph.
    return ["Step ID", *columns] if has_steps and not cluster.graph_mode else columns


def _rows(cluster: Cluster, timeline: RankTimeline) -> Iterator[_Record]:
    prefixes = _launch_prefixes(timeline) if cluster.framework == "mindspore" else {}
    for work, wait_ns in summaries.with_waits(timeline):
        prefix = prefixes.get(work.connection_id, "")
        cells: dict[str, object] = {
            "Step Id": work.step,
            "Step ID": work.step,
            "Device_id": timeline.device_id,
            "Model ID": work.model_id,
            "Name": prefix + work.name,
            "Type": work.op_type if cluster.level else MISSING,
            "Start Time(us)": timestamp(work.start_ns),
            "Duration(us)": microseconds(work.duration_ns),
            "Wait Time(us)": microseconds(wait_ns),
            "Block Dim": 0,
        }
        if isinstance(work, Kernel):
            if cluster.level:
                cells |= {**_kernel_cells(work), **_counter_cells(work)}
        else:
            cells["Accelerator Core"] = "COMMUNICATION"
        yield cells
        if isinstance(work, CommunicationOp) and work.on_vector_cores:
            yield {**cells, "Name": prefix + AIV_KERNEL, **_twin_cells(work, cluster.level)}


def _launch_prefixes(timeline: RankTimeline) -> dict[int | None, str]:
    """Return what MindSpore puts before a name, by connection id: the op that launched it."""
    calls = timeline.host_calls
    return {call.connection_id: f"{call.name}/" for call in calls if call.level == "op"}


def _twin_cells(op: CommunicationOp, level: int) -> _Record:
    return {
        "Task ID": op.task_id,
        "Stream ID": op.stream_id,
        "Wait Time(us)": microseconds(0),
        "Block Dim": AIV_BLOCKS if level else 0,
    }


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
