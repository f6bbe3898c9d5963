"""Find the innermost call around an instant."""

import numpy as np

from rankhouse.transforms.engine.arrays import Rows, dense_ids


class Events:
    """A capture's calls and points, with its threads laid end to end: one search serves them all.

    They are sorted so that a call comes before those inside it. An event is known by its position.
    """

    def __init__(self, rows: Rows) -> None:
        origin_ns = rows["start_ns"].min()
        span_ns = rows["end_ns"].max() - origin_ns + 1
        shift = dense_ids(rows["thread_id"]).astype(np.int64) * span_ns - origin_ns
        start, end = rows["start_ns"] + shift, rows["end_ns"] + shift
        order = np.lexsort((-end, start))
        self._rows, self.start, self.end = rows.take(order), start[order], end[order]

    def __getitem__(self, name: str) -> Rows:
        return self._rows[name]


class Calls:
    """Some of the events. Those of one thread nest."""

    def __init__(self, events: Events, chosen: Rows) -> None:
        self._all = events
        self.events = own = np.flatnonzero(chosen)
        # A last entry, which -1 reaches, stands for no call and never ends.
        self._start = events.start[own]
        self._end = np.append(events.end[own], np.iinfo(np.int64).max)
        self.parents = np.append(np.arange(len(own)) - 1, -1)
        open_ends = np.arange(len(own))
        while len(open_ends):
            open_ends = open_ends[self._end[self.parents[open_ends]] <= self._start[open_ends]]
            self.parents[open_ends] = self.parents[self.parents[open_ends]]

    def __getitem__(self, name: str) -> Rows:
        column: Rows = self._all[name][self.events]
        return column

    def around(self, events: Rows) -> Rows:
        """Return the innermost call around the start of each event, or -1."""
        times = self._all.start[events]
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

    def column(self, name: str, calls: Rows) -> Rows:
        """Return each call's value, or 0 for no call."""
        values = self[name]
        return np.append(values, np.array(0, values.dtype))[calls]
