"""Group a job's small captures into batches.

A batch shares one file per table and one SQL pass, whose planning alone takes most of a second.
"""

import math
from collections import defaultdict
from collections.abc import Mapping

from rankhouse.flows.pipeline.plan import Plan
from rankhouse.sources.capture import Capture

_BATCH_BYTES = 200 * 10**6
_BATCH_CAPTURES = 400
_WORTH_A_WORKER_BYTES = 4 * 10**6


def into_batches(plan: Plan, memory_bytes: int, workers: int) -> list[tuple[str, list[Capture]]]:
    """Return each batch with its job, the largest first. A large capture is a batch of its own."""
    limit, sizes = min(_BATCH_BYTES, memory_bytes // 10), plan.sizes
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
        if len(small) < workers:  # round up, so that no worker sits idle in the last round
            even = math.ceil(count / workers) * workers
            count = max(count, min(even, size // _WORTH_A_WORKER_BYTES))
        batches += [(job, batch) for batch in _split(captures, count, sizes)]
    return sorted(batches, key=lambda batch: -sum(sizes[each.id] for each in batch[1]))


def _split(captures: list[Capture], count: int, sizes: Mapping[str, int]) -> list[list[Capture]]:
    """Split into `count` lists of about equal bytes. Even an empty capture counts as one byte."""
    batches = defaultdict(list)
    total, so_far = sum(sizes[each.id] + 1 for each in captures), 0
    for capture in captures:
        batches[so_far * count // total].append(capture)
        so_far += sizes[capture.id] + 1
    return list(batches.values())
