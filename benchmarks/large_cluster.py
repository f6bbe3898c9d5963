"""Write one step of a large job as kernel CSVs. The generator would take too long over it.

Each host of 8 ranks is a tensor-parallel group, with an all-reduce after every tenth kernel. The
step ends with an all-reduce across the hosts. One rank computes 30% slower.
"""

import json
from pathlib import Path

import numpy as np

from rankhouse.synthetic.timeline import Group

SLOW_RANK, SLOWDOWN = 5, 1.3
KERNELS, BETWEEN_OPS, PER_HOST = 5000, 10, 8
GAP_NS, TRANSIT_NS = 2000, 200_000
EPOCH_NS = 1_767_225_600 * 10**9
HEADER = (
    "Step Id,Device_id,Task ID,Stream ID,Name,Type,Accelerator Core,Start Time(us),Duration(us)"
)


def write_job(folder: Path, ranks: int) -> None:
    random = np.random.default_rng(0)
    usual = np.tile(random.integers(20_000, 400_000, 50), KERNELS // 50)
    lengths = usual * random.uniform(0.98, 1.02, (ranks, KERNELS))
    lengths[SLOW_RANK] *= SLOWDOWN
    lengths = lengths.astype(np.int64).reshape(ranks // PER_HOST, PER_HOST, -1, BETWEEN_OPS)

    # The axes are host, rank in the host, stretch between two ops, and kernel in the stretch.
    done = np.cumsum(lengths + GAP_NS, axis=3)
    stretches = done[..., -1].max(axis=1, keepdims=True) + TRANSIT_NS
    op_ends = np.cumsum(stretches, axis=2)
    kernel_ends = (op_ends - stretches)[..., None] + done
    for rank in range(ranks):
        host, device = divmod(rank, PER_HOST)
        tp = Group(f"tp_{host}", "tp", tuple(range(host * PER_HOST, (host + 1) * PER_HOST)))
        dp = Group(f"dp_{device}", "dp", tuple(range(device, ranks, PER_HOST)))
        ends, own_op_ends = kernel_ends[host, device], op_ends[host, 0]
        rows = [
            (f"{task},2,Kernel{task % 50},Op{task % 50},AI_CORE", end - length, end)
            for task, (end, length) in enumerate(
                zip(ends.ravel().tolist(), lengths[host, device].ravel().tolist(), strict=True)
            )
        ]
        spans = zip(ends[:, -1].tolist(), own_op_ends.tolist(), strict=True)
        rows += [(_op(tp, index), *span) for index, span in enumerate(spans)]
        rows.append((_op(dp, 0), int(own_op_ends[-1]), int(op_ends.max()) + 50 * TRANSIT_NS))
        _write_rank(folder, rank, ranks, rows, (tp, dp))


def _op(group: Group, index: int) -> str:
    return f"N/A,N/A,hcom_allReduce__{group.hash[-3:]}_{index}_1,hcom_allReduce_,COMMUNICATION"


def _write_rank(
    folder: Path, rank: int, ranks: int, rows: list[tuple[str, int, int]], groups: tuple[Group, ...]
) -> None:
    def in_us(ns: int) -> str:
        return f"{ns // 1000}.{ns % 1000:03}"

    capture = folder / f"node{rank // PER_HOST}_{1000 + rank}_20260101000000000_ascend_pt"
    (capture / "ASCEND_PROFILER_OUTPUT").mkdir(parents=True)
    (capture / f"profiler_info_{rank}.json").write_text(json.dumps({"rank_id": rank}))
    described = {
        g.name: {"group_name": g.role, "group_rank": g.ranks.index(rank), "global_ranks": g.ranks}
        for g in groups
    }
    metadata = {"parallel_group_info": described, "distributed_args": {"world_size": ranks}}
    (capture / "profiler_metadata.json").write_text(json.dumps(metadata))
    lines = (
        f"1,{rank % PER_HOST},{cells},{in_us(EPOCH_NS + start)},{in_us(end - start)}"
        for cells, start, end in rows
    )
    path = capture / "ASCEND_PROFILER_OUTPUT/kernel_details.csv"
    path.write_text("\n".join([HEADER, *lines, ""]))
