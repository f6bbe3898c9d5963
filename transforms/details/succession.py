"""Number the executions of each capture, and measure the gap before each."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

from rankhouse.transforms.engine.arrays import starts_of_runs

_NO_END = np.iinfo(np.int64).min


class Succession:
    """Takes one batch of rows after another, sorted by capture and start."""

    def __init__(self) -> None:
        self._capture, self._count, self._last_end, self._latest_end = -1, 0, _NO_END, _NO_END

    def columns(self, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        captures, start = rows["capture_number"].to_numpy(), rows["start_ns"].to_numpy()
        end = rows["end_ns"].fill_null(_NO_END).to_numpy()
        ids, last_end, latest_end = np.empty((3, len(rows)), np.int64)
        for first, last in pairwise([*np.flatnonzero(starts_of_runs(captures)), len(rows)]):
            if captures[first] != self._capture:
                self._capture, self._count = captures[first], 0
                self._last_end = self._latest_end = _NO_END
            own = end[first:last]
            ids[first:last] = self._count + 1 + np.arange(len(own))
            last_end[first:last] = np.append(self._last_end, own[:-1])
            latest_end[first:last] = np.maximum.accumulate(np.append(self._latest_end, own[:-1]))
            self._count += len(own)
            self._last_end, self._latest_end = own[-1], max(own[-1], latest_end[last - 1])
        gaps = {
            name: pa.array(np.where((before == _NO_END) | (before > start), 0, start - before))
            for name, before in (("wait_ns", last_end), ("idle_ns", latest_end))
        }
        return gaps | {"kernel_id": pa.array(ids)}
