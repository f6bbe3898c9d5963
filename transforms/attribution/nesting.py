"""Find the innermost call around an instant."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from rankhouse.transforms.engine.arrays import Rows, dense_ids, starts_of_runs


class Events:
    """Calls and points, with all captures' threads laid end to end: one search serves them all.

    They are sorted so that a call comes before those inside it. An event is known by its position.
    """

    def __init__(self, rows: Iterable[pa.RecordBatch]) -> None:
        parts = defaultdict(list)
        for batch in rows:
            for name, column in zip(batch.column_names, batch.columns, strict=True):
                parts[name].append(np.array(column))
        self._columns = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
        thread = dense_ids(self["capture_number"], self._columns.pop("thread_id"))
        first = np.full(thread.max() + 1, np.iinfo(np.int64).max)
        last = np.full_like(first, np.iinfo(np.int64).min)
        np.minimum.at(first, thread, self["start_ns"])
        np.maximum.at(last, thread, self["end_ns"])
        shift = (np.cumsum(last - first + 1) - last)[thread]
        start, end = self["start_ns"] + shift, self["end_ns"] + shift
        order = _outer_first(start, end)
        self.start, self.end = start[order], end[order]
        for name, column in self._columns.items():
            self._columns[name] = column[order]

    def __getitem__(self, name: str) -> Rows:
        return self._columns[name]


def _outer_first(start: Rows, end: Rows) -> Rows:
    """Sort by start, and then by falling end. Only the few events that start together need that."""
    order = np.argsort(start, kind="stable")
    is_first = starts_of_runs(start[order])
    is_tied = ~(is_first & np.append(is_first[1:], True))
    tied = order[is_tied]
    order[is_tied] = tied[np.lexsort((-end[tied], start[tied]))]
    return order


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
        found: Rows = np.searchsorted(self._start, times, "right") - 1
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
