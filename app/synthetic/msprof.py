"""A cluster as the msprof command leaves it: PROF folders, and the cluster databases."""

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import cycle, islice
from pathlib import Path
from random import Random

from .database import Row, new_database
from .hardware import (
    CUBE_CORES,
    FREQUENCY_MHZ,
    MODEL_ID,
    PEAK_FLOPS_PER_NS,
    TASK_ID_LIMIT,
    VECTOR_CORES,
)
from .msprof_tables import Task, write_task_tables

_PLATFORMS = ("1", "5", "15")
_DEVICES_PER_HOST = 8
_BEGIN_EPOCH_US = 1_767_225_600_000_000
_BEGIN_MONOTONIC_NS = 86_400 * 10**9
_ITERATION_GAP_NS = 200_000
_TASK_GAP_NS = 2_000
_CUBE_FOPS_PER_NS = 0.65 * PEAK_FLOPS_PER_NS
_VECTOR_FOPS_PER_NS = 400

# Op type, then cube and vector operations. There are more types than the vendor's report lists.
_VECTOR_OP_TYPES = (
    "Add Mul Cast LayerNorm Gelu Softmax Transpose ReduceSum Sub RealDiv Sqrt Square Exp Tile "
    "Select Neg Tanh Sigmoid Dropout ApplyAdam"
)
_OPS = (
    ("MatMul", 64 * 10**9, 0),
    ("FlashAttentionScore", 32 * 10**9, 50 * 10**6),
    ("BatchMatMul", 16 * 10**9, 0),
    ("Conv2D", 8 * 10**9, 0),
    *(
        (op_type, 0, 40 * 10**6 // place)
        for place, op_type in enumerate(_VECTOR_OP_TYPES.split(), start=1)
    ),
)


def write_msprof_cluster(
    folder: str | Path,
    ranks: int = 2,
    iterations: int = 3,
    kernels_per_iteration: int = 48,
    platform: str = "5",
    seed: int = 0,
    load: Mapping[int, float] | None = None,
    *,
    task_id_limit: int = TASK_ID_LIMIT,
) -> dict[tuple[int, int, str], int]:
    """Write a cluster root, and return the true fops by (rank, iteration, op type).

    The model id is 1, and iterations count from 1. `platform` is "1" (910A), "5" (910B) or "15"
    (950, which counts cube operations only). `load` multiplies the fops of some ranks. Task ids
    wrap at `task_id_limit`: lower it to see them repeat in a small run.
    """
    load = load or {}
    if platform not in _PLATFORMS:
        raise ValueError(f"platform must be one of {_PLATFORMS}, not {platform!r}")
    if absent := sorted(set(load) - set(range(ranks))):
        raise ValueError(f"no such rank among {ranks}: {absent}")
    root = Path(folder)
    fops: dict[tuple[int, int, str], int] = {}
    with (
        new_database(root / "sqlite" / "cluster_rank.db") as rank_db,
        new_database(root / "sqlite" / "cluster_step_trace.db") as step_db,
    ):
        rank_db.create(
            "ClusterRank",
            "job_info TEXT, device_id INTEGER, collection_time TEXT, rank_id INTEGER, "
            "dir_name TEXT",
        )
        for rank in range(ranks):
            run = _Run(rank, platform, seed, load.get(rank, 1.0), task_id_limit)
            process = (
                root / f"PROF_{rank + 1:06}_{_date(_BEGIN_EPOCH_US):%Y%m%d%H%M%S}000_SYNTHETIC"
            )
            host, device = process / "host", process / f"device_{run.device_id}"
            tasks = run.tasks(iterations, kernels_per_iteration)
            write_task_tables(host, device, run.device_id, platform, tasks)
            _write_side_files(host, run, is_device=False)
            _write_side_files(device, run, is_device=True)

            collected = str(_date(_BEGIN_EPOCH_US))
            dir_name = device.relative_to(root).as_posix()
            rank_db.append("ClusterRank", [("NA", run.device_id, collected, rank, dir_name)])
            step_db.create(
                f"ClusterStepTrace_{rank}",
                "device_id INTEGER, model_id INTEGER, iteration_id INTEGER, fp_start REAL, "
                "bp_end REAL, iteration_end REAL, iteration_time REAL, fp_bp_time REAL, "
                "grad_refresh_bound REAL, data_aug_bound REAL, ge_tag INTEGER",
                run.step_rows,
            )
            fops |= run.fops
    return fops


class _Run:
    """One rank's tasks. Its steps, fops and clock are complete once all tasks have been taken."""

    def __init__(self, rank: int, platform: str, seed: int, load: float, id_limit: int) -> None:
        self.rank = rank
        self.platform = platform
        self.device_id = rank % _DEVICES_PER_HOST
        self.now_ns = _BEGIN_MONOTONIC_NS
        self.step_rows: list[Row] = []
        self.fops: dict[tuple[int, int, str], int] = {}
        self._random = Random(f"{seed}/rank/{rank}")
        self._load = load
        self._id_limit = id_limit
        self._tasks_run = 0

    def tasks(self, iterations: int, kernels: int) -> Iterator[Task]:
        for iteration in range(1, iterations + 1):
            previous_end_ns = self.now_ns
            fp_start_ns = self.now_ns = self.now_ns + _ITERATION_GAP_NS
            for op in islice(cycle(_OPS), kernels):
                task = self._next_task(*op)
                key = self.rank, iteration, task.op_type
                self.fops[key] = self.fops.get(key, 0) + task.cube_fops + task.vector_fops
                yield task
            bp_end_ns = self.now_ns
            self.now_ns += _ITERATION_GAP_NS
            times_ns = (
                *(fp_start_ns, bp_end_ns, self.now_ns),
                *(self.now_ns - previous_end_ns, bp_end_ns - fp_start_ns),
                *(self.now_ns - bp_end_ns, fp_start_ns - previous_end_ns),
            )
            times_us = (time_ns / 1000 for time_ns in times_ns)
            self.step_rows.append((self.device_id, MODEL_ID, iteration, *times_us, 1))

    def _next_task(self, op_type: str, cube_fops: int, vector_fops: int) -> Task:
        scale = self._load * self._random.uniform(0.95, 1.05)
        busy_ns = scale * (cube_fops / _CUBE_FOPS_PER_NS + vector_fops / _VECTOR_FOPS_PER_NS)
        if self.platform == "1" or not vector_fops:  # the 910A has one kind of core
            task_type = "AI_CORE"
        else:
            task_type = "MIX_AIC" if cube_fops else "AI_VECTOR_CORE"
        batch_id, task_id = divmod(self._tasks_run, self._id_limit)
        task = Task(
            number=self._tasks_run,
            task_id=task_id,
            batch_id=batch_id,
            op_type=op_type,
            task_type=task_type,
            start_ns=self.now_ns + _TASK_GAP_NS,
            # The counters hold microseconds with two decimals.
            duration_ns=2_000 + 10 * round(busy_ns / 10),
            wait_ns=_TASK_GAP_NS,
            cube_fops=round(cube_fops * scale),
            vector_fops=0 if self.platform == "15" else round(vector_fops * scale),
        )
        self._tasks_run += 1
        self.now_ns = task.start_ns + task.duration_ns
        return task


def _date(epoch_us: int) -> datetime:
    seconds, microseconds = divmod(epoch_us, 10**6)
    return datetime.fromtimestamp(seconds, UTC).replace(microsecond=microseconds, tzinfo=None)


def _clock_info(edge: str, monotonic_ns: int) -> dict[str, str]:
    epoch_us = _BEGIN_EPOCH_US + (monotonic_ns - _BEGIN_MONOTONIC_NS) // 1000
    unused = {
        f"collection{what}{side}": "" for what in ("Time", "Date") for side in ("Begin", "End")
    }
    return unused | {
        "clockMonotonicRaw": str(monotonic_ns),
        f"collectionTime{edge}": str(epoch_us),
        f"collectionDate{edge}": _date(epoch_us).isoformat(" ", "microseconds"),
    }


def _write_side_files(folder: Path, run: _Run, is_device: bool) -> None:
    suffix = f".{run.device_id}" if is_device else ""
    chip = {
        "id": run.device_id,
        "ai_core_num": CUBE_CORES,
        "aiv_num": VECTOR_CORES,
        "aic_frequency": str(FREQUENCY_MHZ),
        "aiv_frequency": str(FREQUENCY_MHZ),
        "hwts_frequency": "50",
    }
    info = {
        "DeviceInfo": [chip] if is_device else [],
        "jobInfo": "NA",
        "rank_id": run.rank,
        "platform_version": run.platform,
        "hostname": f"node{run.rank // _DEVICES_PER_HOST}",
        "devices": str(run.device_id),
    }
    sample = {"ai_core_metrics": "ArithmeticUtilization", "ai_core_profiling_mode": "task-based"}
    clock = f"clock_monotonic_raw: {_BEGIN_MONOTONIC_NS}\ncntvct: {_BEGIN_MONOTONIC_NS // 10}\n"
    section = f"Device{run.device_id}" if is_device else "Host"
    files = {
        f"info.json{suffix}": json.dumps(info),
        "sample.json": json.dumps(sample),
        f"start_info{suffix}": json.dumps(_clock_info("Begin", _BEGIN_MONOTONIC_NS)),
        f"end_info{suffix}": json.dumps(_clock_info("End", run.now_ns)),
        f"host_start.log{suffix}": f"[{section}]\n{clock}cntvct_diff: 0\n",
    }
    if is_device:
        files[f"dev_start.log{suffix}"] = clock
    for name, text in files.items():
        size = (folder / name).write_bytes(text.encode())
        (folder / f"{name}.done").write_bytes(f"filesize:{size}\n".encode())
    (folder / "data").mkdir(exist_ok=True)
    (folder / "data" / "all_file.complete").touch()
