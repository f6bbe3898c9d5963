"""`--dask`, with a real scheduler and worker processes on loopback."""

import json
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import pytest
from distributed import Client
from support import cli, load, snapshot
from support.servers import SMALL, dead_address, environment, eventually, started, write_broken_job

import rankhouse
from rankhouse.synthetic import write_cluster
from rankhouse.warehouse.state import read_state

# Dask would learn this machine's address by pointing a socket at a public one.
DASK = (
    "from distributed.comm.inproc import global_manager; global_manager._ip = '127.0.0.1';"
    "from dask.__main__ import main; main()"
)
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """Three jobs, one with a broken rank, and their tables from an ingest without Dask."""
    folder = tmp_path_factory.mktemp("local")
    write_broken_job(folder / "profiles/broken")
    write_cluster(folder / "profiles/db", replace(SMALL, seed=1))
    write_cluster(folder / "profiles/text", replace(SMALL, seed=2), "text")
    load(folder / "profiles", folder / "wh")
    return SimpleNamespace(profiles=folder / "profiles", tables=snapshot(folder / "wh"))


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-c", DASK, *map(str, arguments), *LOOPBACK]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path))
            stack.callback(process.kill)
            return process

        card = tmp_path / "scheduler.json"
        scheduler = start("scheduler", "--port", 0, "--scheduler-file", card)
        options = (
            "--scheduler-file",
            card,
            "--no-nanny",
            "--nthreads",
            1,
            "--local-directory",
            ".",
        )
        workers = {name: start("worker", *options, "--name", name) for name in "ab"}
        eventually(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]
        client = stack.enter_context(Client(address, timeout=5, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        names = {key: each["name"] for key, each in client.scheduler_info()["workers"].items()}

        def busy_workers():
            return [workers[names[key]] for key, tasks in client.processing().items() if tasks]

        yield SimpleNamespace(address=address, scheduler=scheduler, busy_workers=busy_workers)


def test_dask_gives_the_tables_of_a_local_run_also_when_a_worker_is_killed(
    cluster, local, tmp_path
):
    whole, wounded = tmp_path / "whole", tmp_path / "wounded"
    result = rankhouse.ingest(local.profiles, whole, dask=cluster.address, prefect=False)
    assert (len(result.loaded), len(result.failed)) == (5, 1)
    assert snapshot(whole) == local.tables

    arguments = ("ingest", local.profiles, "-w", wounded, "--dask", cluster.address)
    with started(*arguments, env=environment(tmp_path)) as ingest:
        eventually(cluster.busy_workers)[0].kill()
        assert ingest.wait() == 3
    assert snapshot(wounded) == local.tables


def test_a_lost_scheduler_ends_the_ingest_and_blames_no_capture(
    cluster, local, tmp_path, warehouse
):
    arguments = ("ingest", local.profiles, "-w", warehouse, "--dask", cluster.address)
    with started(*arguments, env=environment(tmp_path), stderr=subprocess.PIPE) as ingest:
        eventually(cluster.busy_workers)
        cluster.scheduler.kill()
        assert f"the Dask cluster at {cluster.address} was lost" in ingest.communicate()[1]
        assert ingest.returncode == 1
    assert read_state(warehouse).jobs == {}


@pytest.mark.parametrize("scheme", ["tcp", "nonsense"])
def test_an_address_that_is_no_scheduler_is_a_clear_error(tmp_path, warehouse, scheme):
    with dead_address() as port:
        address, variables = f"{scheme}://{port}", environment(tmp_path)
        done = cli("ingest", tmp_path, "-w", warehouse, "--dask", address, env=variables)
    [line] = done.stderr.splitlines()
    assert (done.returncode, f"{address} cannot be reached" in line) == (1, True)


def test_without_the_extra_the_error_says_what_to_install(monkeypatch, tmp_path, warehouse):
    monkeypatch.delitem(sys.modules, "rankhouse.flows.executors.dask", raising=False)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(rankhouse.RankhouseError, match=r"pip install 'rankhouse\[dask\]'"):
        rankhouse.ingest(tmp_path, warehouse, dask="unused", prefect=False)
