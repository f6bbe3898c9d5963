"""Real processes that die, run out of disk or race with readers."""

import ast
import errno
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
import pytest
from support import (
    COMMAND,
    SMALL,
    cli,
    edit,
    load,
    outcomes,
    profiler_db,
    ranks_of,
    rows,
    snapshot,
    without_root_rights,
)

from rankhouse.flows.executors import protocol
from rankhouse.flows.pipeline import maintenance
from rankhouse.flows.pipeline.work import LoadBatch, SummariseJob
from rankhouse.synthetic import write_cluster

# The command, which kills its whole process group just before an audited event on a file.
DIE_BEFORE = """
import os, signal, sys
from rankhouse.cli import main
event, name, *arguments = sys.argv[1:]
def is_named(path):
    return path.endswith(name) if event == "os.rmdir" else name in path
def watch(seen, details):
    if seen == event and is_named(str(details[0])) and (event != "open" or details[1] == "w"):
        os.killpg(0, signal.SIGKILL)
sys.addaudithook(watch)
main(arguments)
"""
PUBLISH_STEPS = [
    ("open", "manifest-", "earlier"),
    ("os.chmod", "catalog.duckdb", "earlier"),
    ("open", "warehouse.json", "earlier"),
    ("os.rename", "warehouse.json", "earlier"),
    ("os.rename", "catalog.duckdb", "earlier"),
    ("shutil.rmtree", "scratch/", "earlier"),
    ("os.rmdir", "scratch", "later"),
]


@dataclass
class Change:
    """A warehouse in its earlier state, and sources that lead to the later one."""

    sources: Path
    warehouse: Path
    saved: Path
    states: dict
    seconds: float
    files: int

    def reset(self):
        shutil.rmtree(self.warehouse)
        shutil.copytree(self.saved, self.warehouse)

    @property
    def arguments(self):
        return ["ingest", self.sources, "-w", self.warehouse]

    def assert_recovers(self):
        assert load(self.sources, self.warehouse, workers=2).ok
        assert snapshot(self.warehouse) == self.states["later"]
        maintenance.collect_garbage(self.warehouse, grace_seconds=0)
        assert count_files(self.warehouse) == self.files


def count_files(warehouse):
    return sum(path.is_file() for path in warehouse.rglob("*"))


@pytest.fixture(scope="module")
def _change(tmp_path_factory):
    root = tmp_path_factory.mktemp("change")
    sources, warehouse = root / "sources", root / "warehouse"
    first, *_, last = write_cluster(sources / "job", SMALL)
    parked = last.rename(root / "parked")
    load(sources, warehouse)
    states = {"earlier": snapshot(warehouse)}
    shutil.copytree(warehouse, root / "saved")

    parked.rename(last)
    edit(profiler_db(first), "UPDATE STEP_TIME SET endNs = endNs + 1000")
    load(sources, root / "clean")
    states["later"] = snapshot(root / "clean")
    began = time.monotonic()
    assert cli("ingest", sources, "-w", warehouse).returncode == 0
    seconds = time.monotonic() - began
    maintenance.collect_garbage(warehouse, grace_seconds=0)
    return Change(sources, warehouse, root / "saved", states, seconds, count_files(warehouse))


@pytest.fixture
def change(_change):
    _change.reset()
    return _change


def start(command):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, start_new_session=True, **pipes)


def first_worker(process):
    while not (workers := psutil.Process(process.pid).children()):
        assert process.poll() is None
        time.sleep(0.01)
    return workers[0]


@pytest.mark.parametrize(("event", "name", "state"), PUBLISH_STEPS)
def test_a_kill_at_each_step_of_a_publish_leaves_a_whole_state(change, event, name, state):
    process = start([sys.executable, "-c", DIE_BEFORE, event, name, *change.arguments])
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert snapshot(change.warehouse) == change.states[state]
    change.assert_recovers()


@pytest.mark.parametrize("seed", range(2))
def test_kills_at_seeded_moments_leave_a_whole_state(change, seed):
    chance = random.Random(seed)
    for share in sorted(chance.uniform(0.05, 0.95) for _ in range(6)):
        process = start([*COMMAND, *change.arguments])
        time.sleep(share * change.seconds)
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        assert snapshot(change.warehouse) in change.states.values()
    change.assert_recovers()


def test_a_kill_during_the_very_first_ingest_is_recovered(job, warehouse):
    start(
        [sys.executable, "-c", DIE_BEFORE, "open", "manifest-", "ingest", job, "-w", warehouse]
    ).communicate()
    assert "has finished yet" in cli("status", "-w", warehouse).stderr
    assert outcomes(load(job, warehouse)) == ["loaded"] * 3
    assert len(list(warehouse.rglob("kernel_details.parquet"))) == 1


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_workers_end_with_their_parent(change, stop):
    process = start([*COMMAND, *change.arguments])
    first_worker(process)
    process.send_signal(stop)
    _, messages = process.communicate(timeout=60)  # the worker holds the pipes until it ends
    assert "Traceback" not in messages
    assert snapshot(change.warehouse) == change.states["earlier"]


def test_a_killed_worker_is_replaced_and_reported(change):
    process = start([*COMMAND, *change.arguments])
    first_worker(process).kill()
    _, messages = process.communicate()
    assert process.returncode == 0
    assert "was killed by SIGKILL" in messages
    assert snapshot(change.warehouse) == change.states["later"]


@pytest.mark.parametrize("largest_file", [4_000, 200_000])
def test_a_full_disk_is_named_and_changes_nothing(change, largest_file):
    """A cap on file size fails writes as a full disk does: in a worker, or at the catalog."""

    def cap():
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

    done = cli(*change.arguments, preexec_fn=cap)
    assert (done.returncode, "disk or quota is full" in done.stderr) == (1, True), done.stderr
    assert snapshot(change.warehouse) == change.states["earlier"]
    assert count_files(change.warehouse) == count_files(change.saved)


def test_unreadable_folders_and_files_are_named_and_retried_once_readable(job, warehouse):
    command = without_root_rights()
    _, folder, other = ranks_of(job)
    closed = (folder, profiler_db(other))

    def ingest(mode):
        for path in closed:
            path.chmod(mode)
        process = start([*command, "ingest", job, "-w", warehouse])
        return (*process.communicate(), process.returncode)

    output, messages, status = ingest(0)
    assert (status, output.split(",")[0]) == (3, "1 loaded")
    assert messages.count("Permission denied") == 2
    assert rows(warehouse, "SELECT path FROM problems ORDER BY 1") == sorted(
        (str(p),) for p in closed
    )
    assert ingest(0o755)[0].startswith("2 loaded, 1 unchanged")
    assert rows(warehouse, "FROM problems") == []


def test_a_capture_that_breaks_its_batch_fails_alone_and_is_tried_again(
    job, warehouse, monkeypatch
):
    def fail_with_rank_1(work):
        if isinstance(work, LoadBatch) and any(each.facts.rank == 1 for each in work.captures):
            raise OSError(errno.ESTALE, "Stale file handle")

    monkeypatch.setattr(protocol, "RETRY_DELAYS_SECONDS", (0, 0))
    result = load(job, warehouse, before_work=fail_with_rank_1)
    assert len(result.retried) == 4  # twice with its batch, and twice alone
    assert outcomes(result) == ["loaded", "failed", "loaded"]
    assert outcomes(load(job, warehouse, settle=0)) == ["unchanged", "loaded", "unchanged"]


def test_a_job_that_cannot_be_summarised_keeps_its_earlier_state(change):
    def fail_to_summarise(work):
        if isinstance(work, SummariseJob):
            raise protocol.WorkError("out of memory")

    result = load(change.sources, change.warehouse, before_work=fail_to_summarise)
    assert outcomes(result) == ["failed", "unchanged", "failed"]
    now, earlier = snapshot(change.warehouse), change.states["earlier"]
    assert {table for table in now if now[table] != earlier[table]} == {"problems"}
    assert load(change.sources, change.warehouse).ok
    assert snapshot(change.warehouse) == change.states["later"]


READER = """
import duckdb, os, sys
seen = set()
while not os.path.exists(sys.argv[2]):
    with duckdb.connect(sys.argv[1], read_only=True) as db:
        seen.add(db.execute('''SELECT (SELECT count(DISTINCT rank) FROM kernel_details),
            (SELECT list(DISTINCT step ORDER BY step) FROM kernel_details)::VARCHAR,
            (SELECT list(DISTINCT step ORDER BY step) FROM collectives)::VARCHAR''').fetchone())
print(sorted(seen))
"""


def test_a_reader_never_errs_or_sees_half_a_job_while_it_is_republished(tmp_path, warehouse):
    captures = write_cluster(tmp_path / "job", replace(SMALL, steps=1, first_step=0))
    load(tmp_path / "job", warehouse)
    reader = start([sys.executable, "-c", READER, warehouse / "catalog.duckdb", tmp_path / "stop"])
    try:
        for _ in range(4):
            for capture in captures:
                edit(profiler_db(capture), "UPDATE STEP_TIME SET id = id + 1")
            load(tmp_path / "job", warehouse)
            maintenance.collect_garbage(warehouse, grace_seconds=60)
    finally:
        (tmp_path / "stop").touch()
        output, messages = reader.communicate()
    assert (reader.returncode, messages) == (0, "")
    seen = set(ast.literal_eval(output))
    assert len(seen) > 1
    assert seen <= {(3, f"[{step}]", f"[{step}]") for step in range(5)}
