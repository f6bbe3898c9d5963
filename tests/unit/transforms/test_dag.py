"""Longest paths, against a plain loop over the edges."""

import numpy as np
import pytest

from rankhouse.transforms.replay.dag import Dag


@pytest.mark.parametrize("seed", range(5))
def test_times_are_those_of_the_longest_paths(seed):
    random = np.random.default_rng(seed)
    edges = np.sort(random.integers(0, 40, (90, 2)), axis=1)
    edges = edges[edges[:, 0] != edges[:, 1]]
    weights, names = random.integers(-5, 100, (3, len(edges))), random.permutation(40)
    roots = np.setdiff1d(np.arange(40), edges[:, 1])
    expected = np.full((3, 40), -(10**9))
    expected[:, roots] = root_times = random.integers(0, 50, (3, len(roots)))
    for edge in np.argsort(edges[:, 1]):
        source, target = edges[edge]
        expected[:, target] = np.maximum(
            expected[:, target], expected[:, source] + weights[:, edge]
        )

    dag = Dag(40, *names[edges].T)
    ordered = np.array([dag.in_order(row) for row in weights])
    assert (dag.solve(ordered, names[roots], root_times, names) == expected).all()


def test_what_lies_on_or_behind_a_cycle_is_not_solved():
    dag = Dag(5, np.array([0, 1, 2, 2, 0]), np.array([1, 2, 1, 3, 4]))
    assert dag.is_solvable.tolist() == [True, False, False, False, True]
