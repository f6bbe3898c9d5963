"""Run small programs on several ranks, and write what a profiler would record as kernel CSVs.

It shares nothing with the replay or the generator. Times are in milliseconds.
"""

import json
from collections import Counter, defaultdict
from typing import NamedTuple

from rankhouse.synthetic.timeline import Group

MS = 10**6
EPOCH_US = 1_767_225_600_123_457
HEADER = "Step Id,Task ID,Stream ID,Name,Type,Accelerator Core,Start Time(us),Duration(us)"


class Kernel(NamedTuple):
    ms: float
    name: str = "MatMulV2"


class Idle(NamedTuple):
    ms: float


class Op(NamedTuple):
    """It ends `ms` after the last of `partners` has come, by default the whole group."""

    group: Group
    ms: float = 1
    name: str = "allReduce"
    partners: tuple[int, ...] = ()


def run_programs(programs):
    """Take each rank's list of steps. Return its rows of (step, item, start, end)."""
    todo = [[(n, item) for n, step in enumerate(steps) for item in step] for steps in programs]
    now, rows = [0] * len(programs), [[] for _ in programs]
    arrivals, turns = defaultdict(dict), [Counter() for _ in programs]
    while any(todo):
        for rank in (rank for rank, own in enumerate(todo) if own):
            step, item = todo[rank][0]
            ready = now[rank]
            if isinstance(item, Op):
                arrived = arrivals[item.group, turns[rank][item.group]]
                arrived[rank] = now[rank]
                partners = (rank, *(item.partners or item.group.ranks))
                if not arrived.keys() >= set(partners):
                    continue
                ready = max(arrived[each] for each in partners)
                turns[rank][item.group] += 1
            if not isinstance(item, Idle):
                rows[rank].append((step, item, now[rank], ready + item.ms))
            now[rank] = ready + item.ms
            del todo[rank][0]
    return rows


def length_ms(programs):
    return max(own[-1][-1] for own in run_programs(programs))


def write_run(job, hour, programs, clock=lambda rank, ms: ms):
    """Write one run, and return its capture folders."""
    folders = []
    for rank, rows in enumerate(run_programs(programs)):
        folder = job / f"node_{100 + rank}_202601010000{hour:05}_ascend_pt"
        (folder / "ASCEND_PROFILER_OUTPUT").mkdir(parents=True)
        (folder / f"profiler_info_{rank}.json").write_text(json.dumps({"rank_id": rank}))
        lines, groups = [HEADER], Counter()
        for task, (step, item, start, end) in enumerate(rows):
            if isinstance(item, Op):
                name = f"hcom_{item.name}__{item.group.hash[-3:]}_{groups[item.group]}_1"
                cells = f"N/A,N/A,{name},hcom_{item.name}_,COMMUNICATION"
                groups[item.group] += 1
            else:
                cells = f"{task},2,{item.name},{item.name},AI_CORE"
            start_us, end_us = (round(1000 * clock(rank, ms)) for ms in (start, end))
            instant_us = EPOCH_US + hour * 3600 * 10**6 + start_us
            lines.append(f"{step},{cells},{instant_us}.000,{end_us - start_us}.000")
        (folder / "ASCEND_PROFILER_OUTPUT/kernel_details.csv").write_text("\n".join([*lines, ""]))
        described = {
            g.name: {
                "group_name": g.role,
                "group_rank": g.ranks.index(rank),
                "global_ranks": g.ranks,
            }
            for g in groups
        }
        sizes = {"world_size": len(programs)}
        metadata = {"parallel_group_info": described, "distributed_args": sizes}
        (folder / "profiler_metadata.json").write_text(json.dumps(metadata))
        folders.append(folder)
    return folders
