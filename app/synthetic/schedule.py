"""Pipeline schedules: the order of each stage's passes, and of the transfers between them.

Each pass gets a tick, and its input travels just before that tick. Ticks only put the work in an
order in which nothing waits for something later; the simulation decides the times.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from .cluster import Cluster


class Pass(NamedTuple):
    stage: int
    chunk: int
    micro_batch: int
    backward: bool


class Exchange(NamedTuple):
    """What two neighbouring stages send each other at one time, as (source, target) pairs."""

    transfers: list[tuple[int, int]]


def step_schedule(cluster: Cluster) -> Iterator[Pass | Exchange]:
    stages = cluster.pipeline_stages
    ticks = defaultdict(list)
    for backward, stage, chunk, micro_batch in product(
        (False, True), range(stages), range(cluster.pipeline_chunks), range(cluster.micro_batches)
    ):
        work = Pass(stage, chunk, micro_batch, backward)
        ticks[_tick(cluster, work)].append(work)
    for _, passes in sorted(ticks.items()):
        yield from _inputs(cluster, passes)
        yield from passes


def _tick(cluster: Cluster, work: Pass) -> int:
    stages, chunks = cluster.pipeline_stages, cluster.pipeline_chunks
    stage, chunk, batch, backward = work
    later_stages = stages - 1 - stage
    if cluster.pipeline_schedule == "gpipe":
        if backward:
            return (cluster.micro_batches + batch) * stages + later_stages
        return batch * stages + stage
    if chunks == 1:
        # A stage warms up with a forward pass for each later stage, and then alternates.
        if backward:
            return stages + later_stages + 2 * batch
        return stage + (batch if batch <= later_stages else 2 * batch)
    # Micro-batches go through the chunks in rounds of one for each stage. After its warm-up, a
    # stage runs a forward and a backward pass in each tick.
    rounds, place = divmod(batch, stages)
    turn = (rounds * chunks + (chunks - 1 - chunk if backward else chunk)) * stages + place
    warm_up = 2 * later_stages + (chunks - 1) * stages
    return stage + turn + (warm_up if backward else 0)


def _inputs(cluster: Cluster, passes: list[Pass]) -> Iterator[Exchange]:
    stages = cluster.pipeline_stages
    by_pair = defaultdict(list)
    for work in passes:
        source = work.chunk * stages + work.stage + (1 if work.backward else -1)
        if 0 <= source < stages * cluster.pipeline_chunks:
            transfer = source % stages, work.stage
            by_pair[min(transfer), max(transfer)].append(transfer)
    # A stage sends before it receives. With chunks the stages form a ring, in which that would
    # put every transfer behind another, so every second pair goes first.
    pairs = sorted(by_pair, reverse=True)
    if cluster.pipeline_chunks > 1:
        pairs.sort(key=lambda pair: (pair[1] - pair[0] > 1, pair[0] % 2))
    return (Exchange(by_pair[pair]) for pair in pairs)
