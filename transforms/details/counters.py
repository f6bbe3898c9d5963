"""Attach each execution's hardware counters, and tell which cannot be true."""

from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rankhouse.schemas.counters import COUNTERS
from rankhouse.transforms.details.stash import Stash

_HELD_ROW_GROUPS = 6
_SEQ_BITS = 40


class Counters:
    """Reads `_kernel_counters` in place, since its rows are wanted in about the file's order."""

    def __init__(self, file: pq.ParquetFile, captures: pa.Array) -> None:
        """Take the captures in the order of their numbers."""
        ids = []
        for group in range(file.num_row_groups):
            keys = file.read_row_group(group, ["capture", "seq"], use_threads=False)
            numbers = pc.index_in(keys["capture"], captures).fill_null(-1)
            ids.append(_ids(numbers, keys["seq"]).to_numpy())

        @lru_cache(_HELD_ROW_GROUPS)
        def read(group: int) -> pa.RecordBatch:
            rows = file.read_row_group(group, [each.name for each in COUNTERS], use_threads=False)
            return pa.concat_batches(rows.to_batches())

        self._stash = Stash(ids, read)

    def columns(self, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        """Take rows of `_linked_executions`."""
        counters = self._stash.pick(_ids(rows["capture_number"], rows["counter_seq"]))
        # Some chips add up two cores' time, so twice the duration is possible.
        most_ns = pc.add(pc.multiply(rows["duration_ns"], 2), 10_000)
        limits = {"aic_total_time_ns": most_ns, "aiv_total_time_ns": most_ns, "cube_utilization": 2}
        impossible = pa.array(np.zeros(len(rows), bool))
        for name in limits.keys() & counters.keys():
            is_over = pc.greater(counters[name], limits[name]).fill_null(False)
            impossible = pc.or_(impossible, is_over)
        return counters | {"impossible_counters": impossible}


def _ids(capture_number: pa.Array, seq: pa.Array) -> pa.Array:
    return pc.add(pc.multiply(capture_number.cast(pa.int64()), 1 << _SEQ_BITS), seq)
