"""Find the innermost call around an instant."""

import numpy as np

from rankhouse.transforms.engine.arrays import Rows


class Calls:
    """Some calls of a capture. Those of one thread nest."""

    def __init__(self, events: Rows, chosen: Rows) -> None:
        own = events[chosen]
        self._threads = np.unique(events["thread_id"])
        self._origin_ns = events["start_ns"].min()
        self._span_ns = events["end_ns"].max() - self._origin_ns + 1
        start, end = self._on_one_line(own, "start_ns"), self._on_one_line(own, "end_ns")
        order = np.lexsort((-end, start))
        self.rows = own[order]
        # A last entry, which -1 reaches, stands for no call and never ends.
        self._start, self._end = start[order], np.append(end[order], np.iinfo(np.int64).max)
        self.parents = np.append(np.arange(len(own)) - 1, -1)
        open_ends = np.arange(len(own))
        while len(open_ends):
            open_ends = open_ends[self._end[self.parents[open_ends]] <= self._start[open_ends]]
            self.parents[open_ends] = self.parents[self.parents[open_ends]]

    def _on_one_line(self, rows: Rows, column: str) -> Rows:
        """Lay the threads end to end, so that one search serves them all."""
        thread = np.searchsorted(self._threads, rows["thread_id"])
        times: Rows = thread * self._span_ns + (rows[column] - self._origin_ns)
        return times

    def around(self, events: Rows) -> Rows:
        """Return the innermost call around the start of each event, or -1."""
        times = self._on_one_line(events, "start_ns")
        found = np.searchsorted(self._start, times, "right") - 1
        ended = np.arange(len(times))
        while len(ended):
            ended = ended[self._end[found[ended]] < times[ended]]
            found[ended] = self.parents[found[ended]]
        return found

    def outermost(self, calls: Rows) -> Rows:
        """Return the top of each call's chain of parents; -1 stays -1."""
        tops = calls.copy()
        while (is_nested := self.parents[tops] >= 0).any():
            tops[is_nested] = self.parents[tops[is_nested]]
        return tops

    def column(self, name: str, calls: Rows, missing: int = 0) -> Rows:
        values = self.rows[name]
        return np.append(values, np.array(missing, values.dtype))[calls]
