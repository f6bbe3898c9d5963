"""What tests use to reach the product: the real command, and a quick in-process ingest."""

import csv
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

import rankhouse
from rankhouse.flows.options import IngestOptions
from rankhouse.flows.pipeline.ingest import run_ingest
from rankhouse.lookup import records
from rankhouse.schemas import PUBLIC_TABLES
from rankhouse.synthetic import Cluster

REPOSITORY = Path(__file__).resolve().parents[2]
SHARED = REPOSITORY.parent / "shared"
COMMAND = [sys.executable, "-m", "rankhouse"]
SMALL = Cluster(ranks=3, steps=2, layers=1)


def require(present, reason):
    """Skip a test that lacks something. In CI, conftest.py turns every skip into a failure."""
    if not present:
        pytest.skip(reason)


def cli(*arguments, **options):
    """Run the real command in its own process."""
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


class InProcess:
    """An executor without workers: none has to start, and a bug keeps its traceback."""

    def __init__(self, slots=1, before=lambda work: None):
        self.slots, self.most_threads = slots, 1
        self._before, self._lock = before, threading.Lock()

    def call(self, work):
        with self._lock:
            for item in getattr(work, "items", [work]):
                self._before(item)
            return work.perform()

    def close(self):
        pass


def load(paths, warehouse, workers=1, before_work=lambda work: None, **options):
    """Ingest within this process. `before_work` may raise in place of a work item."""
    return run_ingest(IngestOptions(paths, warehouse, **options), InProcess(workers, before_work))


def query(warehouse, sql, *parameters):
    """Give the rows as dictionaries."""
    with closing(rankhouse.connect(warehouse)) as db:
        return records(db, sql, parameters)


def rows(warehouse, sql, *parameters):
    """Give the rows as tuples."""
    return [tuple(row.values()) for row in query(warehouse, sql, *parameters)]


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def profiler_db(capture):
    (path,) = capture.glob("*/ascend_*.db")
    return path


def edit(database, script):
    with closing(sqlite3.connect(database)) as db:
        db.executescript(script)


def files_in(folder):
    """Give everything that a change to a tree could alter."""
    return {
        path.relative_to(folder): (path.stat().st_mode, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def snapshot(warehouse):
    """Give the content of every public table, in a form that ignores order and float noise."""
    content = {}
    with closing(rankhouse.connect(warehouse)) as db:
        for table in PUBLIC_TABLES:
            columns = ", ".join(
                f"""format('{{:.9g}}', "{c.name}")""" if c.type == "DOUBLE" else f'"{c.name}"'
                for c in table.catalog_columns
            )
            content[table.name] = db.execute(
                f"SELECT count(*), sum(hash(row({columns})::VARCHAR)) FROM {table.name}"
            ).fetchone()
    return content


def ranks_of(job):
    """Give a generated job's capture folders, by rank."""
    infos = job.glob("*/profiler_info_*.json")
    return [path.parent for path in sorted(infos, key=lambda path: int(path.stem.split("_")[-1]))]


def outcomes(result):
    return [capture.outcome for capture in result.captures]


def stored_file(warehouse, job, pattern):
    """Give the newest of a job's files that match."""
    found = warehouse.glob(f"data/*/job={job}/**/{pattern}")
    return max(found, key=lambda path: path.stat().st_mtime_ns)


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip_bit(path, bit):
    content = bytearray(path.read_bytes())
    content[bit // 8 % len(content)] ^= 1 << bit % 8
    path.write_bytes(content)


def oldest_duckdb(warehouse, script):
    """Give subprocess's arguments for a script in which `db` is DuckDB 1.4, with no rankhouse."""
    folder = REPOSITORY / ".venv/oldest-duckdb"
    require(folder.is_dir(), "DuckDB 1.4 is not installed; `make test` does that")
    start = "import duckdb, sys; db = duckdb.connect(sys.argv[1], read_only=True)"
    return {
        "args": [sys.executable, "-c", f"{start}\n{script}", warehouse / "catalog.duckdb"],
        "cwd": "/",
        "env": os.environ | {"PYTHONPATH": str(folder)},
    }


def at_hour(hour, ranks=1):
    """Give a one-step job that ran so many hours after SMALL."""
    return replace(SMALL, ranks=ranks, steps=1, start_ns=SMALL.start_ns + hour * 3600 * 10**9)


def without_root_rights():
    """Give the command so that permissions bind it. Root reads and writes everything otherwise."""
    if os.geteuid() != 0:
        return COMMAND
    require(shutil.which("setpriv"), "setpriv is needed to test permissions as root")
    return ["setpriv", "--bounding-set=-dac_override,-dac_read_search", *COMMAND]
