"""The profiler's `kernel_details.csv`."""

from pathlib import Path

from duckdb import DuckDBPyConnection

from rankhouse.exports import cells
from rankhouse.exports.cells import instant, microseconds, rounded, shapes, text
from rankhouse.exports.selection import CaptureRow
from rankhouse.lookup import records
from rankhouse.schemas.counters import COMMON_COUNTERS
from rankhouse.transforms.engine.sql_text import literal

NEEDS = (
    "no kernels were loaded. They come from the profiler's database or kernel_details.csv, or "
    "from msprof's ascend_task.db with ge_info.db, msprof_*.db or op_summary CSV"
)
_COLUMNS = {
    "Step Id": "coalesce(nullif(step, -1)::VARCHAR, '')",
    "Model ID": f"coalesce(model_id, {cells.NO_MODEL})",
    "Task ID": "task_id",
    "Stream ID": "stream_id",
    "Name": text("name"),
    "Type": text("op_type"),
    "OP State": text("op_state"),
    "Accelerator Core": text("task_type"),
    "Start Time(us)": instant("start_ns"),
    "Duration(us)": microseconds("duration_ns"),
    "Wait Time(us)": microseconds("wait_ns"),
    "Block Dim": "coalesce(block_dim, 0)",
    "Mix Block Dim": "CASE WHEN kind != 'communication' THEN coalesce(mix_block_dim, 0) END",
    "HF32 Eligible": text("hf32_eligible"),
    "Input Shapes": shapes("input_shapes"),
    "Input Data Types": text("input_data_types"),
    "Input Formats": text("input_formats"),
    "Output Shapes": shapes("output_shapes"),
    "Output Data Types": text("output_data_types"),
    "Output Formats": text("output_formats"),
    "Context ID": "context_id",
}
_LEVEL_0_TITLES = (
    *("Step Id", "Name", "Type", "Accelerator Core"),
    *("Start Time(us)", "Duration(us)", "Wait Time(us)", "Block Dim"),
)
_TOTAL_TITLES = {"aic_total_time_ns": "aicore_time(us)", "aiv_total_time_ns": "aiv_time(us)"}
_NOT_IN_VENDOR_CSV = ("aiv_mac_", "aiv_mte1_")  # while they are zero, as they always have been


def write(db: DuckDBPyConnection, capture: CaptureRow, folder: Path) -> list[Path]:
    rows = capture.rows("kernel_details")
    counters = dict(map(_counter_column, _counters_in(db, rows)))
    columns = _COLUMNS | counters
    # msprof, unlike the frameworks, records counters at level 0 too.
    if capture.level == 0 and not counters:
        columns = {title: columns[title] for title in _LEVEL_0_TITLES}
        columns["Type"] = f"CASE WHEN kind != 'communication' THEN {columns['Type']} END"
    columns = {"Step Id": columns["Step Id"]} | cells.device_column(capture) | columns
    path = folder / f"kernel_details_{capture.rank}.csv"
    return cells.write_csv(db, path, columns, rows, "start_ns, kernel_id")


def _counters_in(db: DuckDBPyConnection, rows: str) -> list[tuple[str, str]]:
    """List the counters that were recorded, with the SQL for each, in the vendor's order."""
    largest = ", ".join(f"max({each.name}) AS {each.name}" for each in COMMON_COUNTERS)
    (maxima,) = records(db, f"SELECT {largest} FROM {rows}")
    common = [
        (name, name)
        for name, most in maxima.items()
        if most is not None and (most or not name.startswith(_NOT_IN_VENDOR_CSV))
    ]
    names = f"SELECT DISTINCT unnest(map_keys(other_counters)) FROM {rows} ORDER BY ALL"
    others = [(name, f"other_counters[{literal(name)}]") for (name,) in db.sql(names).fetchall()]
    return sorted(common + others, key=lambda counter: _place(counter[0]))


def _place(name: str) -> tuple[bool, bool, bool, bool]:
    """Sort the cube's counters first, then the vector's, each with fops last; then the rest."""
    is_last = name == "cube_utilization"
    return is_last, not name.startswith("aic_"), not name.startswith("aiv_"), name.endswith("_fops")


def _counter_column(counter: tuple[str, str]) -> tuple[str, str]:
    name, value = counter
    if name == "cube_utilization":
        return "cube_utilization(%)", rounded(f"100 * {value}")
    if name.endswith("_ns"):
        return _TOTAL_TITLES.get(name, f"{name.removesuffix('_ns')}(us)"), microseconds(value)
    return name, rounded(value)
