"""_inferred_steps: one row per step of a capture that marks none."""

from collections.abc import Iterator

import duckdb
import numpy as np
import pyarrow as pa

from rankhouse.transforms.engine.arrays import groups_of
from rankhouse.transforms.iterations.cuts import cuts_at_marker, cuts_by_kernels
from rankhouse.transforms.iterations.timing import cuts_at_ranges, timed_steps

_NAMED = 1  # the precedence of what the user named


def compute(
    _capture_order: duckdb.DuckDBPyRelation,
    _unmarked_work: duckdb.DuckDBPyRelation,
    _step_openers: duckdb.DuckDBPyRelation,
) -> Iterator[pa.Table]:
    captures = dict(_capture_order.select("capture_number, capture").fetchall())
    openers = {
        int(own["capture_number"][0]): own
        for own in groups_of(_step_openers, ["capture_number"], ["start_ns"])
    }
    for work in groups_of(_unmarked_work, ["capture_number"], ["start_ns", "end_ns", "name"]):
        key, opened_by = int(work["capture_number"][0]), None
        ranges = openers.get(key)
        is_named = ranges is not None and ranges["precedence"][0] == _NAMED
        if ranges is not None and (is_named or not work["is_marker"].any()):
            source = "named" if is_named else "annotated"
            cuts, opened_by = cuts_at_ranges(work, ranges)
        elif work["is_marker"].any():
            source, cuts = "named", cuts_at_marker(work)
        else:
            source, cuts = "inferred", cuts_by_kernels(work)
        if (steps := len(cuts) - 1) > 0:
            is_serving = source == "annotated" or bool(work["is_serving"].any())
            own = {"capture": [captures[key]] * steps, "source": [source] * steps}
            times = timed_steps(work, cuts, opened_by, is_serving=is_serving)
            yield pa.table(own | {"step": np.arange(steps)} | times)
