"""Infer, on each rank by itself, which nodes a node waited for.

A node follows the one before it in its stream, and those that had just ended when it started. But
an op that ran beside the computing only happened to end when it did. Such an order is doubtful: it
counts only if nothing else explains why the later node waited.
"""

from typing import NamedTuple

import numpy as np

from rankhouse.transforms.engine.arrays import Rows, dense_ids
from rankhouse.transforms.replay.nodes import Nodes

# A node may start this much before the end of one that it waited for: clocks are not exact.
_TOLERANCE_SHARE, _MOST_TOLERANCE_NS = 0.3, 500_000
# A longer gap needs a reason. It is also the longest that a launch takes to reach the device.
PROMPT_NS = 50_000
# Whatever its role, a reduction beside this many kernels is taken for a bucket of gradients.
_BACKGROUND_KERNELS = 3


class Dependencies(NamedTuple):
    in_streams: Rows  # the nodes, stream by stream
    previous: Rows  # by node: the one that it follows in its stream, or -1
    sources: Rows  # the other edges
    targets: Rows
    latest: Rows  # by node: the one that ended last before it
    lag: Rows  # by node: its start less the latest end of those that it waited for


def find_dependencies(nodes: Nodes) -> Dependencies:
    start, end = nodes["start"], nodes["end"]
    tolerance = np.minimum(((end - start) * _TOLERANCE_SHARE).astype(np.int64), _MOST_TOLERANCE_NS)
    # The first node to start after each has ended.
    follower = np.searchsorted(start, np.subtract(end, tolerance, out=tolerance)).astype(np.int32)
    del tolerance
    everyone = np.arange(len(nodes), dtype=np.int32)
    np.maximum(follower, everyone + 1, out=follower)
    in_streams, previous = _stream_order(nodes, follower)
    latest = _latest_ended(nodes, follower)

    kernels_before = np.cumsum(nodes.is_kernel, dtype=np.int32) - nodes.is_kernel
    kernels = np.append(everyone[nodes.is_kernel], len(nodes))
    ops, timeline = nodes.ops["node"], nodes["timeline"][nodes.ops["node"]]
    needs, feeds = _kernels_around_ops(nodes, kernels, kernels_before, follower, previous)
    has_input = needs > kernels_before[nodes.first[timeline]]

    leaves = np.ones(len(nodes), bool)
    leaves[nodes.last] = False
    edges = [
        (everyone[leaves], follower[leaves]),
        (latest[latest >= 0], everyone[latest >= 0]),
        (np.where(has_input, kernels[needs - 1], nodes.first[timeline]), ops),
        (ops, np.minimum(kernels[feeds], nodes.last[timeline])),
    ]
    sources, targets = _distinct(edges, previous, follower)
    del edges

    # By node: the last kernel that it can have needed, and the first that can need it.
    most_needed, first_fed = np.full(len(nodes), len(nodes), np.int32), np.zeros_like(everyone)
    most_needed[ops], first_fed[ops] = needs, feeds
    is_doubtful = kernels_before[targets] < first_fed[sources]
    is_doubtful |= nodes.is_kernel[sources] & (kernels_before[sources] >= most_needed[targets])

    ready = np.where(previous >= 0, end[previous], start[nodes.first][nodes["timeline"]])
    np.maximum.at(ready, targets[~is_doubtful], end[sources[~is_doubtful]])
    is_unexplained = start - np.maximum(ready, nodes["launch"]) > PROMPT_NS
    is_kept = ~is_doubtful | (is_unexplained[targets] & (end[sources] > ready[targets]))
    sources, targets = sources[is_kept], targets[is_kept]
    np.maximum.at(ready, targets, end[sources])

    is_root = previous < 0
    is_root[targets] = is_root[nodes.first] = False
    sources = np.concatenate((sources, nodes.first[nodes["timeline"][is_root]]))
    targets = np.concatenate((targets, everyone[is_root]))
    lag = np.maximum(0, np.subtract(start, ready, out=ready), out=ready)
    return Dependencies(in_streams, previous, sources, targets, latest, lag)


def _stream_order(nodes: Nodes, follower: Rows) -> tuple[Rows, Rows]:
    """The ops of one group count as a stream, except where they overlap."""
    stream, timeline = dense_ids(nodes["stream"]), nodes["timeline"]
    # NumPy sorts small integers in linear time.
    keys = stream.astype(np.min_scalar_type(stream.max()))
    in_streams = np.argsort(keys, kind="stable").astype(np.int32)
    earlier, later = in_streams[:-1], in_streams[1:]
    follows = (stream[earlier] == stream[later]) & (timeline[earlier] == timeline[later])
    follows &= (follower[earlier] <= later) & (nodes["stream"][later] != 0)
    previous = np.full(len(nodes), -1, np.int32)
    previous[later[follows]] = earlier[follows]
    return in_streams, previous


def _latest_ended(nodes: Nodes, follower: Rows) -> Rows:
    ends = np.zeros(len(nodes) + 1, np.int64)
    np.maximum.at(ends, follower, nodes["end"])
    np.maximum.accumulate(ends, out=ends)
    records = np.flatnonzero(ends[follower] == nodes["end"])
    latest = np.full(len(nodes) + 1, -1, np.int32)
    latest[follower[records]] = records
    holder = np.where(latest >= 0, np.arange(len(latest), dtype=np.int32), 0)
    latest = latest[np.maximum.accumulate(holder, out=holder)][:-1]
    latest[nodes.first] = -1
    return latest


def _kernels_around_ops(
    nodes: Nodes, kernels: Rows, kernels_before: Rows, follower: Rows, previous: Rows
) -> tuple[Rows, Rows]:
    """For each op, count the kernels that it can have needed, and those that did not need it."""
    ops, timeline = nodes.ops["node"], nodes["timeline"][nodes.ops["node"]]
    lowest, highest = kernels_before[nodes.first], kernels_before[nodes.last]
    started = kernels_before[ops]
    is_running = (started > lowest[timeline]) & (follower[kernels[started - 1] % len(nodes)] > ops)
    needs, feeds = started - is_running, kernels_before[follower[ops]]

    # An op waits for the kernels that were launched before it, and for no later one.
    launches = np.maximum.accumulate(nodes["launch"][kernels[:-1]])
    by_launch = np.minimum(needs, np.searchsorted(launches, nodes["launch"][ops], "right"))
    needs = np.where(nodes["has_launch"][ops], by_launch, needs)

    # What an op overlapped on one rank, it needs on no rank that runs the same program.
    places = (kernels_before - lowest[nodes["timeline"]] + 1).astype(np.uint64) * nodes.is_kernel
    program = np.add.reduceat(np.multiply(places, nodes["label"], out=places), nodes.first)
    is_shared = (nodes.ops["collective"] >= 0) & ~nodes.ops["is_p2p"]
    collective = np.where(is_shared, nodes.ops["collective"], -1 - ops)
    alike = dense_ids(collective, program[timeline])

    def on_any_rank(pick: np.ufunc, counts: Rows) -> Rows:
        extremes = np.empty_like(counts)
        extremes[alike] = counts
        pick.at(extremes, alike, counts)
        return extremes[alike]

    overlapped = on_any_rank(np.maximum, feeds - started)
    is_background = overlapped >= np.where(nodes.ops["is_gradient"], 1, _BACKGROUND_KERNELS)
    needs = lowest[timeline] + on_any_rank(np.minimum, np.maximum(0, needs - lowest[timeline]))
    feeds = lowest[timeline] + on_any_rank(np.maximum, feeds - lowest[timeline])

    # Gradients are needed only after the last of their buckets.
    is_bucket = is_background & nodes.ops["is_reduction"] & np.isin(ops, previous[ops])
    return needs, np.where(is_bucket, highest[timeline], feeds)


def _distinct(edges: list[tuple[Rows, Rows]], previous: Rows, follower: Rows) -> tuple[Rows, Rows]:
    """Drop the edges that repeat a stream's order or each other, and those that cannot be."""
    codes = []
    for sources, targets in edges:
        is_new = (previous[targets] != sources) & (follower[sources] <= targets)
        codes.append(targets[is_new].astype(np.int64) << 32 | sources[is_new])
    in_order = np.sort(np.concatenate(codes))
    distinct = in_order[np.diff(in_order, prepend=-1) != 0]
    return (distinct & 0xFFFFFFFF).astype(np.int32), (distinct >> 32).astype(np.int32)
