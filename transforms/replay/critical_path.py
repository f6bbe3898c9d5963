"""Follow each step back from its end, always to what came last."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from rankhouse.transforms.engine.arrays import Rows, spread, starts_of_runs
from rankhouse.transforms.replay.model import Model
from rankhouse.transforms.replay.scenario import Scenario


class Part(IntEnum):
    LAG = 0
    WORK = 1
    UNSEEN_WAIT = 2
    TRANSIT = 3


class CriticalPath(NamedTuple):
    """The pieces of all the steps of a batch, in order. Those of a step add up to its replay."""

    replayed: Rows  # by step
    step: Rows  # by piece, as are the rest
    part: Rows
    node: Rows
    collective: Rows  # -1 for a lag or a kernel
    duration: Rows


def find_critical_path(model: Model) -> CriticalPath:
    nodes = model.nodes
    weights = model.weights(Scenario(holds_unseen=False), with_launches=False)
    times = model.times(weights)
    sources, targets = model.edges
    came_last = np.flatnonzero(times[sources] + weights == times[targets])[::-1]
    before = np.full(model.vertices, -1, np.int32)
    before[targets[came_last]] = sources[came_last]
    del weights

    finishes = np.where(nodes.timelines["has_kernels"], times[model.chain_of[nodes.last]], -1)
    replayed = np.maximum.reduceat(finishes, nodes.step_starts)
    latest = np.flatnonzero(finishes == replayed[nodes.step_of])
    latest = latest[starts_of_runs(nodes.step_of[latest])][~model.has_cycle]
    walked = []
    for vertex in model.chain_of[nodes.last[latest]][::-1].tolist():
        while vertex >= 0:
            walked.append(vertex)
            vertex = before.item(vertex)
    part, node, collective, ends = _pieces(model, np.array(walked[::-1], np.int64), times)

    # A piece is trimmed where the next began early, or where it lies before the step's start.
    step = nodes.step_of[nodes["timeline"][node]]
    origins = np.cumsum(replayed) - replayed
    ends = np.minimum.accumulate((origins[step] + np.clip(ends, 0, replayed[step]))[::-1])[::-1]
    duration = ends - np.where(starts_of_runs(step), origins[step], np.roll(ends, 1))
    pieces = (step, part, node, collective, duration)
    return CriticalPath(replayed, *(column[duration > 0] for column in pieces))


def _pieces(model: Model, vertices: Rows, times: Rows) -> tuple[Rows, Rows, Rows, Rows]:
    """Return the part, node, collective and end of each piece that the vertices stand for."""
    collectives, ops = model.collectives, model.nodes.ops["node"]
    is_chain = vertices < model.first_collective
    chains = vertices[is_chain]
    counts = np.ones(len(vertices), np.int64)
    counts[is_chain] = 2 * (model.tails[chains] - model.heads[chains] + 1)
    vertex = np.repeat(vertices, counts)
    part, node = np.empty_like(vertex), np.empty_like(vertex)
    collective, ends = np.full_like(vertex, -1), times[vertex]

    # Each node of a chain is a lag and its work.
    places = spread(model.heads[chains], counts[is_chain] // 2)
    elapsed = np.cumsum(model.in_chain_order(model.work + model.lag))
    lags = np.flatnonzero(vertex < model.first_collective)[::2]
    works = lags + 1
    part[lags], part[works] = Part.LAG, Part.WORK
    node[lags] = node[works] = model.in_chains[places]
    ends[works] -= elapsed[model.tails[vertex[works]]] - elapsed[places]
    ends[lags] = ends[works] - model.work[node[works]]

    is_transit = vertex >= model.first_op_end
    op = vertex[is_transit] - model.first_op_end
    part[is_transit], node[is_transit] = Part.TRANSIT, ops[op]
    collective[is_transit] = collectives.of_op[op]

    is_wait = (vertex >= model.first_collective) & ~is_transit
    part[is_wait], collective[is_wait] = Part.UNSEEN_WAIT, vertex[is_wait] - model.first_collective
    node[is_wait] = ops[collectives.last_op[collective[is_wait]]]
    return part, node, collective, ends
