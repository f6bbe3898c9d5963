"""Hardware counters under all their vendor names, brought to one set of columns."""

import re
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.schemas.counters import COMMON_COUNTERS, OTHER_COUNTERS
from rankhouse.sources.batches import Columns, null_where, scaled
from rankhouse.sources.io import limits
from rankhouse.sources.io.errors import LimitError

_IS_INTEGER = {column.name: column.type == "BIGINT" for column in COMMON_COUNTERS}
_ALIASES = {"aicore_time": "aic_total_time", "aiv_time": "aiv_total_time"}
# Chips with one kind of core use no prefix; their pipes map onto the core that has them now.
_UNPREFIXED = re.compile(r"(total|mac|scalar|mte1|mte2|fixpipe|icache|cube_fops)|(vec|mte3)")


def check_counter_count(count: int, path: Path) -> None:
    if count > limits.DISTINCT_COUNTERS:
        raise LimitError(
            path, f"has {count} distinct counters; the limit is {limits.DISTINCT_COUNTERS}"
        )


@cache
def counter_name(vendor_name: str) -> str:
    """Return the warehouse's name for a counter; that of a time ends in `_ns`."""
    name = re.sub(r"\s*\((us|%)\)$|_extra$", "", vendor_name.strip().lower())
    name = re.sub(r"\s+", "_", name).replace("_exe_", "_")
    name = _ALIASES.get(name, name)
    if old := _UNPREFIXED.match(name):
        name = f"aic_{name}" if old[1] else f"aiv_{name}"
    return f"{name}_ns" if name.endswith("_time") else name


def counter_columns(counters: Columns, ns_per_unit: int) -> dict[str, pa.Array]:
    """Turn float columns under vendor names into the counter columns of the warehouse."""
    common: dict[str, pa.Array] = {}
    others: dict[str, pa.Array] = {}
    for vendor_name, raw in counters.items():
        name = counter_name(vendor_name)
        values = null_where(raw, pc.invert(pc.is_finite(raw)))
        unit = ns_per_unit if name.endswith("_ns") else 1
        if name not in _IS_INTEGER:
            others[name] = pc.multiply(values, float(unit))
        elif name in common:
            others[vendor_name] = values
        elif _IS_INTEGER[name]:
            common[name] = scaled(values, unit)
        else:
            common[name] = pc.divide(values, 100.0) if name == "cube_utilization" else values
    if "aic_cube_fops" in common and "aiv_vector_fops" not in common:
        # The 950 counts no vector operations, which is not the same as a missing value.
        common["aiv_vector_fops"] = pc.multiply(common["aic_cube_fops"], 0)
    if others:
        common[OTHER_COUNTERS.name] = _as_map(others)
    return common


def _as_map(columns: Columns) -> pa.Array:
    """Interleave the columns, so that each row holds one entry per column."""
    names = sorted(columns)
    width, rows = len(names), len(columns[names[0]])
    entry = pa.arange(0, width * rows)
    row = pc.divide(entry, width)
    column = pc.subtract(entry, pc.multiply(row, width))
    values = pa.concat_arrays([columns[name] for name in names])
    return pa.MapArray.from_arrays(
        pc.cast(pa.arange(0, width * rows + 1, width), pa.int32()),
        pa.array(names).take(column),
        values.take(pc.add(pc.multiply(column, rows), row)),
    )
