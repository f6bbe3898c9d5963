"""MindSpore's records of its input queue and of the device's fetches from it."""

from collections.abc import Collection
from pathlib import Path
from random import Random

_CAPACITY = 64
_STEP_US = 100_000
_FIRST_FETCH_US = 86_400 * 10**6


def write_data_pipeline(
    folder: str | Path, ranks: int = 2, batches: int = 100, starved: Collection[int] = ()
) -> list[Path]:
    """Write the queue file and the GetNext file of each rank into `folder`, and return them.

    A starved rank finds both queues empty at every batch except each tenth; the others never do.
    """
    if absent := sorted(set(starved) - set(range(ranks))):
        raise ValueError(f"no such rank among {ranks}: {absent}")
    root = Path(folder)
    root.mkdir(parents=True, exist_ok=True)
    paths = []
    for rank in range(ranks):
        queue_lines, fetch_lines = _lines(Random(rank), batches, is_starved=rank in starved)
        for name, lines in (
            ("device_queue_profiling", queue_lines),
            ("minddata_aicpu", fetch_lines),
        ):
            paths.append(root / f"{name}_{rank}.txt")
            paths[-1].write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return paths


def _lines(random: Random, batches: int, is_starved: bool) -> tuple[list[str], list[str]]:
    queue_lines, fetch_lines = [], []
    now_us = _FIRST_FETCH_US
    for batch in range(1, batches + 1):
        if is_starved and batch % 10:
            depth, get_ms = 0, random.randint(30, 50)
        elif is_starved:
            depth, get_ms = 1, 0
        else:
            depth, get_ms = random.randint(_CAPACITY - 3, _CAPACITY), 0
        push_ms = random.randint(2, 4)
        now_ms = now_us // 1000
        queue_lines += [
            f"0 1 {batch} {push_ms} {now_ms}",
            f"0 2 {batch} {get_ms + push_ms} {now_ms}",
            f"0 0 {batch} {get_ms} {now_ms}",
            f"1 {_CAPACITY} {batch} {depth} {now_ms}",
        ]
        fetched_us = now_us + get_ms * 1000 + random.randint(0, 3)
        fetch_lines.append(f"GetNext_dequeue_wait {now_us} {fetched_us} {min(depth, 3)}")
        now_us = fetched_us + _STEP_US
    return queue_lines, fetch_lines
