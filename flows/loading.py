"""Load captures in batches."""

import math
from collections import defaultdict
from collections.abc import Iterator

from rankhouse.flows.execution import Execution
from rankhouse.flows.records import record_of
from rankhouse.flows.request import Resources
from rankhouse.flows.steps import LoadCaptures, Loaded, Pending
from rankhouse.sources.errors import is_passing
from rankhouse.sources.outcome import refusal
from rankhouse.warehouse.manifest import Retry

# A batch shares one file per table and one SQL pass, whose planning alone takes most of a second.
_BATCH_BYTES = 200 * 10**6
_BATCH_CAPTURES = 400
_WORTH_A_WORKER_BYTES = 4 * 10**6


def load_captures(execution: Execution, pending: list[Pending]) -> Iterator[tuple[str, Loaded]]:
    """Yield each batch with its job.

    A batch that fails runs again one capture at a time, so that only the culprit fails.
    """
    groups, done = _batches(pending, execution.resources), 0
    while groups:
        execution.progress("loading captures", done, len(pending))
        steps = [LoadCaptures(execution.workplace(), group[0].job, group) for group in groups]
        groups = []
        for step, result in execution.run(steps):
            failed = isinstance(result, Exception)
            if failed and len(step.pending) > 1:
                groups += [(each,) for each in step.pending]
                continue
            done += len(step.pending)
            execution.progress("loading captures", done, len(pending))
            yield step.job, _failure(step.pending[0], result) if failed else result


def _failure(pending: Pending, error: Exception) -> Loaded:
    retry: Retry = "always" if is_passing(error) else "on_request"
    reading = refusal(pending.capture, f"could not be loaded: {error}")
    return Loaded(None, (record_of(pending, reading, retry),))


def _batches(pending: list[Pending], resources: Resources) -> list[tuple[Pending, ...]]:
    """Group each job's small captures into even batches, largest batch first."""
    limit = min(_BATCH_BYTES, resources.memory_bytes // 10)
    small: dict[str, list[Pending]] = defaultdict(list)
    groups: list[tuple[Pending, ...]] = []
    for each in sorted(pending, key=lambda each: (each.capture.rank or 0, each.capture.path)):
        if each.stamp.size > limit // 2:
            groups.append((each,))
        else:
            small[each.job].append(each)
    for captures in small.values():
        size = sum(each.stamp.size for each in captures)
        # Reading a large capture takes memory too, so batches of tiny ones can be twice as big.
        are_tiny = max(each.stamp.size for each in captures) <= limit // 20
        count = math.ceil(max(size / limit / (1 + are_tiny), len(captures) / _BATCH_CAPTURES))
        workers = resources.worker_count
        if len(small) < workers:  # so that no worker sits idle in the last round
            even = math.ceil(count / workers) * workers
            count = max(count, min(even, size // _WORTH_A_WORKER_BYTES))
        groups += _cut(captures, count, size)
    return sorted(groups, key=lambda group: -sum(each.stamp.size for each in group))


def _cut(captures: list[Pending], count: int, size: int) -> list[tuple[Pending, ...]]:
    """Cut into `count` runs of about equal bytes. Each capture weighs a little even if empty."""
    groups: dict[int, list[Pending]] = defaultdict(list)
    total, so_far = size + len(captures), 0
    for each in captures:
        groups[so_far * count // total].append(each)
        so_far += each.stamp.size + 1
    return [tuple(group) for group in groups.values()]
