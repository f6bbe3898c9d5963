"""Write a job's tables as files in the vendor's layouts, so that existing scripts keep working."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from duckdb import DuckDBPyConnection

from rankhouse.exports import fops, kernels, minddata, summaries
from rankhouse.exports.destination import folders_for, refuse_source_folder
from rankhouse.exports.selection import Kind, select_captures, with_data
from rankhouse.schemas.errors import RankhouseError

_KINDS = {
    "task-time": Kind("task_summary", summaries.write_task_time, summaries.TASKS_NEED),
    "kernel-details": Kind("kernel_details", kernels.write, kernels.NEEDS),
    "api-statistic": Kind("api_statistics", summaries.write_api_statistic, summaries.APIS_NEED),
    "op-statistic": Kind("op_statistics", summaries.write_op_statistic, kernels.NEEDS),
    "fops": Kind("fops_totals", fops.write, fops.needs),
    "minddata": Kind("data_queue_summary", minddata.write, minddata.NEEDS),
}


def export(
    db: DuckDBPyConnection,
    kind_name: str,
    job: str,
    folder: Path,
    *,
    warn: Callable[[str], None],
    run: int | None = None,
    rank: int | None = None,
    model: int | None = None,
    iteration: int | None = None,
) -> Iterator[Path]:
    """Yield each file once it is written. Everything is checked before the first."""
    kind = _KINDS[kind_name]
    captures = with_data(db, kind, select_captures(db, job, run, rank), warn)
    write = kind.write
    if kind_name == "fops":
        captures = fops.with_iteration(db, captures, model, iteration, warn)
        write = partial(fops.write, model=model, iteration=iteration)
    folders = folders_for(captures, folder)
    refuse_source_folder(db, {folder, *folders})
    if folder.is_file():
        raise RankhouseError(f"{folder} is a file; -o takes the folder to write into")
    for capture, own_folder in zip(captures, folders, strict=True):
        own_folder.mkdir(parents=True, exist_ok=True)
        yield from write(db, capture, own_folder)
