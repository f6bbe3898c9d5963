"""Group small work, since planning a pass of SQL takes over a second however few its rows are.

A job's small captures make a batch, which shares one file per table. Small jobs make a group,
which shares only the pass.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from rankhouse.flows.pipeline.plan import Plan
from rankhouse.flows.pipeline.work import LoadBatch, SummariseJob
from rankhouse.sources.capture import Capture

T = TypeVar("T")
W = TypeVar("W", LoadBatch, SummariseJob)

_BATCH_BYTES = 200 * 10**6
_BATCH_CAPTURES = 400
_WORTH_A_WORKER_BYTES = 4 * 10**6


def _most_bytes(memory_bytes: int) -> int:
    return min(_BATCH_BYTES, memory_bytes // 10)


def into_batches(plan: Plan, memory_bytes: int, workers: int) -> list[tuple[str, list[Capture]]]:
    """Return each batch with its job. A large capture is a batch of its own."""
    limit, sizes = _most_bytes(memory_bytes), plan.sizes
    small, batches = defaultdict(list), []
    for job, captures in plan.to_load.items():
        for capture in sorted(captures, key=lambda each: each.sort_key):
            if sizes[capture.id] > limit // 2:
                batches.append((job, [capture]))
            else:
                small[job].append(capture)
    for job, captures in small.items():
        size = sum(sizes[each.id] for each in captures)
        # Tiny captures need little memory while they are read, so twice the bytes fit in a batch.
        are_tiny = max(sizes[each.id] for each in captures) <= limit // 20
        count = math.ceil(max(size / limit / (1 + are_tiny), len(captures) / _BATCH_CAPTURES))
        if len(small) < workers:
            count = max(count, min(_in_rounds(count, workers), size // _WORTH_A_WORKER_BYTES))
        batches += [(job, batch) for batch in _split(captures, count, lambda c: sizes[c.id])]
    return batches


def into_groups(
    items: Sequence[W], source_bytes: Callable[[W], int], workers: int
) -> list[list[W]]:
    """Return the groups that share a pass, the largest first. Most large items are alone."""
    jobs = Counter(item.job for item in items)
    captures = Counter(capture.id for item in items for capture in item.captures)
    small, groups = [], []
    for item in items:
        is_small = 4 * source_bytes(item) <= _most_bytes(item.memory_bytes)
        is_apart = jobs[item.job] == 1 and all(captures[each.id] == 1 for each in item.captures)
        # A user's rule could compare runs, and must then see those of one job only.
        if is_small and is_apart and not item.settings.own_rules:
            small.append(item)
        else:
            groups.append([item])
    if small:
        by_size = sum(map(source_bytes, small)) / _most_bytes(small[0].memory_bytes)
        by_captures = sum(len(item.captures) for item in small) / _BATCH_CAPTURES
        count = math.ceil(max(by_size, by_captures))
        groups += _split(small, max(1, _in_rounds(count, workers)), source_bytes)
    return sorted(groups, key=lambda group: -sum(map(source_bytes, group)))


def _in_rounds(count: int, workers: int) -> int:
    """Round up, so that no worker sits idle in the last round."""
    return math.ceil(count / workers) * workers


def _split(things: list[T], count: int, size_of: Callable[[T], int]) -> list[list[T]]:
    """Split into `count` lists of about equal bytes. Even an empty thing counts as one byte."""
    lists = defaultdict(list)
    total, so_far = sum(size_of(each) + 1 for each in things), 0
    for thing in things:
        lists[(2 * so_far + size_of(thing)) * count // (2 * total)].append(thing)
        so_far += size_of(thing) + 1
    return list(lists.values())
