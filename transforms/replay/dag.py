"""Longest paths in a directed acyclic graph, for many sets of weights at once."""

from itertools import pairwise

import numpy as np

from rankhouse.transforms.engine.arrays import Rows, spread, starts_of_runs


class Dag:
    """Vertices are sorted into levels, so that a level needs only the times of earlier ones."""

    def __init__(self, vertices: int, sources: Rows, targets: Rows) -> None:
        levels = _levels(vertices, sources, targets)
        self.is_solvable = levels >= 0  # false on and behind a cycle
        order = np.argsort(levels, kind="stable")
        self._place = np.empty(vertices, np.int32)
        self._place[order] = np.arange(vertices)
        edges = np.flatnonzero(self.is_solvable[targets]).astype(np.int32)
        self._edges = edges[np.argsort(self._place[targets[edges]], kind="stable")]
        self._sources = self._place[sources[self._edges]]
        first_edge = np.searchsorted(self._place[targets[self._edges]], np.arange(vertices + 1))
        bounds = np.searchsorted(levels[order], np.arange(1, levels.max() + 2)).tolist()
        self._levels = [
            (first, last, first_edge[first], first_edge[last]) for first, last in pairwise(bounds)
        ]
        self._offsets = first_edge[:-1].copy()
        for first, last, lowest_edge, _ in self._levels:
            self._offsets[first:last] -= lowest_edge

    def in_order(self, weights: Rows) -> Rows:
        """Arrange one weight for each edge as `solve` takes them."""
        return weights[self._edges]

    def solve(self, weights: Rows, roots: Rows, root_times: Rows, wanted: Rows) -> Rows:
        """Return the times of the wanted vertices, for each row of weights and of root times."""
        times = np.zeros((len(weights), len(self._place)), np.int64)
        times[:, self._place[roots]] = root_times
        for first, last, first_edge, last_edge in self._levels:
            arrivals = times.take(self._sources[first_edge:last_edge], axis=1)
            arrivals += weights[:, first_edge:last_edge]
            if last - first < last_edge - first_edge:
                arrivals = np.maximum.reduceat(arrivals, self._offsets[first:last], axis=1)
            times[:, first:last] = arrivals
        return times[:, self._place[wanted]]


def _levels(vertices: int, sources: Rows, targets: Rows) -> Rows:
    """Return the most edges on a path to each vertex, or -1 where a cycle leads to it."""
    successors = targets[np.argsort(sources, kind="stable")]
    counts = np.bincount(sources, minlength=vertices)
    firsts = np.cumsum(counts) - counts
    waiting = np.bincount(targets, minlength=vertices)
    levels = np.full(vertices, -1, np.int32)
    level, ready = 0, np.flatnonzero(waiting == 0)
    while len(ready):
        levels[ready] = level
        reached = successors[spread(firsts[ready], counts[ready])]
        np.subtract.at(waiting, reached, 1)
        ready = np.sort(reached[waiting[reached] == 0])
        level, ready = level + 1, ready[starts_of_runs(ready)]
    return levels
