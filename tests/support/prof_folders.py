"""Build small `PROF_*` folders by hand, as real SQLite files in the vendor's schema."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from support import load, rows

NO_ID = 4294967295
BEGIN_US = 1_700_000_000_000_000
# The monotonic clock reads 1 ms at the beginning, so that a task can start before it.
BEGIN_MONOTONIC_NS = 1_000_000
BEGIN_NS = BEGIN_US * 1000

_IDS = "stream_id INTEGER, task_id INTEGER, batch_id INTEGER"
_GRAPH = "model_id INTEGER, index_id INTEGER"
_KERNEL = (
    f"{_IDS}, {_GRAPH}, context_id INTEGER, op_name TEXT, op_type TEXT, task_type TEXT, "
    "block_num INTEGER, input_shapes TEXT"
)
# Table: its database, and the columns of the vendor's that matter here.
_TABLES = {
    "AscendTask": (
        "ascend_task",
        f"{_IDS}, {_GRAPH}, context_id INTEGER, start_time NUMERIC, duration NUMERIC, "
        "host_task_type TEXT, device_task_type TEXT, connection_id INTEGER",
    ),
    "TaskInfo": ("ge_info", f"{_KERNEL}, device_id INTEGER"),
    "HostTask": (
        "runtime",
        f"{_IDS}, context_ids TEXT, kernel_name TEXT, device_id INTEGER, timestamp NUMERIC",
    ),
    "TsMemcpyCalculation": (
        "memory_copy",
        "stream_id INTEGER, task_id INTEGER, start_time INTEGER, end_time INTEGER, "
        "duration INTEGER, name TEXT, type TEXT",
    ),
    "ge_summary": ("ai_core_op_summary", _KERNEL),
    "task_time": (
        "ai_core_op_summary",
        f"{_IDS}, {_GRAPH}, subtask_id INTEGER, start_time INTEGER, duration_time INTEGER, "
        "task_type INTEGER",
    ),
    "ai_core_metrics": ("ai_core_op_summary", None),  # its columns vary by chip
}


def _ids(task_id, batch=0, context=NO_ID, model=1, index=-1):
    return {
        "stream_id": 2,
        "task_id": task_id,
        "batch_id": batch,
        "context_id": context,
        "subtask_id": context,
        "model_id": model,
        "index_id": index,
    }


def task(task_id, start=0, length=10, host="KERNEL_AICORE", device="AI_CORE", **ids):
    """A row of AscendTask or task_time. Times are ns from the beginning."""
    times = {"start_time": BEGIN_MONOTONIC_NS + start, "duration": length, "duration_time": length}
    types = {"host_task_type": host, "device_task_type": device, "task_type": device}
    return _ids(task_id, **ids) | times | types | {"connection_id": -1}


def kernel(task_id, op_type, name=None, core="AI_CORE", device=0, **ids):
    """A row of TaskInfo or ge_summary."""
    names = {"op_name": f"{op_type}-op" if name is None else name, "op_type": op_type}
    return _ids(task_id, **ids) | names | {"task_type": core, "block_num": 1, "device_id": device}


def launch(task_id, name, contexts=str(NO_ID), timestamp=0, device=0):
    row = {"kernel_name": name, "context_ids": contexts, "timestamp": timestamp}
    return _ids(task_id) | row | {"device_id": device}


def memory_copy(task_id, start, length):
    start_us, length_us = (BEGIN_MONOTONIC_NS + start) / 1000, length / 1000
    times = {"start_time": start_us, "end_time": start_us + length_us, "duration": length_us}
    return _ids(task_id) | times | {"name": "MemcopyAsync", "type": "other"}


def old_counters(task_id, cube, vector=0, us=10):
    """A row of ai_core_metrics on a chip with one kind of core."""
    counters = {"total_time": us, "total_cycles": 1, "cube_fops": cube, "vector_fops": vector}
    return counters | {"task_id": task_id, "stream_id": 2, "core_type": 0, "batch_id": -1}


def counters(task_id, cube, vector=0, us=(10, 0), start=None, batch=0, context=NO_ID):
    """A row of ai_core_metrics on the 910B, with its two placeholders filled with nonsense."""
    began = 0 if start is None else BEGIN_MONOTONIC_NS + start
    return {
        "aic_total_time": us[0],
        "aic_total_cycles": 1,
        "aic_cube_fops": cube,
        "aic_vector_fops": 77,
        "aiv_total_time": us[1],
        "aiv_total_cycles": 1,
        "aiv_cube_fops": 77,
        "aiv_vector_fops": vector,
        "task_id": task_id,
        "stream_id": 2,
        "subtask_id": context,
        "batch_id": batch,
        "start_time": began,
        "end_time": began and began + 10,
    }


def write_table(path, table, columns, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    names = [column.split()[0] for column in columns.split(", ")]
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        db.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")
        db.executemany(
            f"INSERT INTO {table} VALUES ({', '.join('?' * len(names))})",
            [[row.get(name) for name in names] for row in content],
        )


def write_start_info(path, begin_us=BEGIN_US, monotonic_ns=BEGIN_MONOTONIC_NS):
    start = {"collectionTimeBegin": str(begin_us), "clockMonotonicRaw": str(monotonic_ns)}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(start))


def write_device(folder, rank=None, device=0, platform="5", clock=(), **tables):
    """Write one device of a PROF folder, and its rows of the host's tables."""
    own = folder / f"device_{device}"
    write_start_info(own / f"start_info.{device}", *clock)
    info = {"devices": str(device), "platform_version": platform, "DeviceInfo": [{}]}
    info |= {} if rank is None else {"rank_id": rank}
    (own / f"info.json.{device}").write_text(json.dumps(info))
    (own / "sample.json").write_text(json.dumps({"ai_core_metrics": "ArithmeticUtilization"}))
    for table, content in tables.items():
        database, columns = _TABLES[table]
        columns = columns or ", ".join(f"{name} NUMERIC" for name in content[0])
        owner = folder / "host" if table in ("TaskInfo", "HostTask") else own
        write_table(owner / "sqlite" / f"{database}.db", table, columns, content)
    return own


def write_cluster_import(own, rank, ends, model=1):
    """List a device in its cluster root. `ends` are those of its iterations, from 1."""
    root = own.parents[1]
    write_table(
        root / "sqlite/cluster_rank.db",
        "ClusterRank",
        "device_id INTEGER, rank_id INTEGER, dir_name TEXT",
        [{"device_id": 0, "rank_id": rank, "dir_name": own.relative_to(root).as_posix()}],
    )
    write_table(
        root / "sqlite/cluster_step_trace.db",
        f"ClusterStepTrace_{rank}",
        "model_id INTEGER, iteration_id INTEGER, iteration_end REAL, iteration_time REAL",
        [
            {"model_id": model, "iteration_id": number, "iteration_time": (end - start) / 1000}
            | {"iteration_end": (BEGIN_MONOTONIC_NS + end) / 1000}
            for number, (start, end) in enumerate(zip((0, *ends), ends, strict=False), start=1)
        ],
    )


@dataclass
class Case:
    """One loaded PROF folder."""

    warehouse: Path
    folder: Path
    rank: int

    def select(self, columns, table, order="ALL"):
        own = "SELECT capture FROM captures WHERE starts_with(path || '/', ?)"
        query = f"SELECT {columns} FROM {table} WHERE capture IN ({own}) ORDER BY {order}"
        return rows(self.warehouse, query, f"{self.folder}/")

    @property
    def problems(self):
        return "\n".join(message for (message,) in self.select("message", "problems"))


@dataclass
class Cases:
    """Lets each test state its own input, while all are loaded by one ingest, as one job."""

    builders: dict = field(default_factory=dict)

    def given(self, build=None, **tables):
        """Take the arguments of `write_device`, or a function of the folder and the rank."""

        def register(test):
            self.builders[test.__name__] = build or partial(write_device, **tables)
            return test

        return register

    def load(self, root):
        cases = {
            name: Case(root / "warehouse", root / "job" / f"PROF_{rank}", rank)
            for rank, name in enumerate(self.builders, start=100)
        }
        for name, case in cases.items():
            self.builders[name](case.folder, case.rank)
        load(root / "job", root / "warehouse", job="job")
        return cases
