"""The memory CSV files of the text form."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from . import recording
from .cluster import Cluster
from .csv_file import timestamp, write_csv
from .hardware import MISSING
from .timeline import MemoryBlock, RankTimeline

_MEBIBYTE = 2**20
_MINDSPORE_RECORD_MEGABYTE = 1000 * 1024  # in `memory_record.csv` only


def write_memory_files(output: Path, cluster: Cluster, timeline: RankTimeline) -> None:
    _write_records(output / "memory_record.csv", cluster, timeline)
    _write_blocks(output / "operator_memory.csv", cluster, timeline)
    device = f"NPU:{timeline.device_id}"
    write_csv(
        output / "npu_module_mem.csv",
        "Device_id,Component,Timestamp(us),Total Reserved(MB),Device",
        (
            (timeline.device_id, module, timestamp(at_ns), reserved / _MEBIBYTE, device)
            for at_ns, modules in recording.memory_samples(timeline)
            for module, reserved in modules.items()
        ),
    )


def _write_records(path: Path, cluster: Cluster, timeline: RankTimeline) -> None:
    is_pytorch = cluster.framework == "pytorch"
    megabyte = _MEBIBYTE if is_pytorch else _MINDSPORE_RECORD_MEGABYTE
    # MindSpore calls the device after the rank, and has zeros for what it does not know.
    device = f"NPU:{timeline.device_id if is_pytorch else timeline.rank}"
    unknown = None if is_pytorch else 0

    def row(component: str, at_ns: int, used: int | None, reserved: int) -> list[object]:
        sizes = _in_units((used, reserved, used), megabyte)
        stream = [None if component == "APP" else recording.STREAM_POINTER] if is_pytorch else []
        return [component, timestamp(at_ns), *sizes, *stream, device]

    process_rows = [
        row("APP", at_ns, unknown, sum(modules.values()))
        for at_ns, modules in recording.memory_samples(timeline)
    ]
    allocator_rows = [
        row(component, use.at_ns, use.allocated, use.reserved)
        for use in timeline.memory_use
        for component in recording.MEMORY_COMPONENTS[cluster.framework]
    ]
    write_csv(
        path,
        "Component,Timestamp(us),Total Allocated(MB),Total Reserved(MB),Total Active(MB),"
        + ("Stream Ptr,Device Type" if is_pytorch else "Device Type"),
        process_rows + allocator_rows if is_pytorch else allocator_rows + process_rows,
    )


def _write_blocks(path: Path, cluster: Cluster, timeline: RankTimeline) -> None:
    measures = _pytorch_measures if cluster.framework == "pytorch" else _mindspore_measures
    place = recording.STREAM_POINTER, f"NPU:{timeline.device_id}"
    write_csv(
        path,
        "Name,Size(KB),Allocation Time(us),Release Time(us),Active Release Time(us),Duration(us),"
        "Active Duration(us),Allocation Total Allocated(MB),Allocation Total Reserved(MB),"
        "Allocation Total Active(MB),Release Total Allocated(MB),Release Total Reserved(MB),"
        "Release Total Active(MB),Stream Ptr,Device Type",
        (
            (block.name, block.size / 1024, *measures(block), *place)
            for block in timeline.memory_blocks
        ),
    )


def _pytorch_measures(block: MemoryBlock) -> list[object]:
    totals = _in_units(recording.block_totals(block), _MEBIBYTE)
    return [*map(timestamp, recording.block_times(block)), *totals]


def _mindspore_measures(block: MemoryBlock) -> list[object]:
    """Return the times as doubles, without the active ones, and then the totals."""
    allocated, released, _, lifetime, _ = _in_units(recording.block_times(block), 1000)
    totals = _in_units(recording.block_totals(block), _MEBIBYTE)
    cells = allocated, released, None, lifetime, None, *totals
    return [MISSING if cell is None else cell for cell in cells]


def _in_units(amounts: Iterable[int | None], unit: int) -> Iterator[float | None]:
    return (None if amount is None else amount / unit for amount in amounts)
