"""msprof's `task_time.csv`, and the profiler's `api_statistic.csv` and `op_statistic.csv`."""

from pathlib import Path

from duckdb import DuckDBPyConnection

from rankhouse.exports.cells import device_column, instant, microseconds, rounded, text, write_csv
from rankhouse.exports.selection import CaptureRow

APIS_NEED = (
    "no host calls were loaded. They come from the profiler's database, trace_view.json, "
    "msprof_*.db, msprof's api_event.db or an api_statistic CSV"
)
TASKS_NEED = (
    "no device tasks were loaded. They come from the profiler's database, trace_view.json or "
    "kernel_details.csv, or from msprof's ascend_task.db, msprof_*.db or task_time CSV"
)


def write_task_time(db: DuckDBPyConnection, capture: CaptureRow, folder: Path) -> list[Path]:
    columns = {
        "kernel_name": text("kernel_name"),
        "kernel_type": text("kernel_type"),
        "stream_id": "stream_id",
        "task_id": "task_id",
        "task_time(us)": microseconds("duration_ns"),
        "task_start(us)": instant("start_ns"),
        "task_stop(us)": instant("end_ns"),
    }
    path = folder / f"task_time_{capture.rank}.csv"
    return write_csv(db, path, columns, capture.rows("task_summary"), "start_ns, seq")


def write_api_statistic(db: DuckDBPyConnection, capture: CaptureRow, folder: Path) -> list[Path]:
    columns = device_column(capture, "'host'") | {
        "Level": text("level"),
        "API Name": text("name"),
        "Time(us)": microseconds("total_ns"),
        "Count": "calls",
        "Avg(us)": microseconds("avg_ns"),
        "Min(us)": microseconds("min_ns"),
        "Max(us)": microseconds("max_ns"),
        "Variance": rounded("variance_ns2 / 1e6"),
    }
    path = folder / f"api_statistic_{capture.rank}.csv"
    rows = capture.rows("api_statistics")
    return write_csv(db, path, columns, rows, "total_ns DESC, level, name")


def write_op_statistic(db: DuckDBPyConnection, capture: CaptureRow, folder: Path) -> list[Path]:
    columns = device_column(capture) | {
        "OP Type": text("op_type"),
        "Core Type": text("task_type"),
        "Count": "calls",
        "Total Time(us)": microseconds("total_ns"),
        "Min Time(us)": microseconds("min_ns"),
        "Avg Time(us)": microseconds("avg_ns"),
        "Max Time(us)": microseconds("max_ns"),
        "Ratio(%)": rounded("100 * share"),
    }
    path = folder / f"op_statistic_{capture.rank}.csv"
    rows = capture.rows("op_statistics")
    return write_csv(db, path, columns, rows, "total_ns DESC, op_type, task_type")
