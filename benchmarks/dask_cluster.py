"""A Dask scheduler and its workers, on loopback."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from distributed import Client

# Dask would learn this machine's address by pointing a socket at a public one.
_DASK = (
    "from distributed.comm.inproc import global_manager; global_manager._ip = '127.0.0.1';"
    "from dask.__main__ import main; main()"
)
_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
_START_SECONDS = 60


@contextmanager
def dask_cluster(workers: int, folder: Path) -> Iterator[str]:
    """Yield the scheduler's address once all the workers have joined. Each has one thread."""
    folder.mkdir(parents=True, exist_ok=True)
    card = folder / "scheduler.json"
    card.unlink(missing_ok=True)
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))

        def start(*arguments: object) -> None:
            command = [sys.executable, "-c", _DASK, *map(str, arguments), *_LOOPBACK]
            process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.kill)

        start("scheduler", "--port", 0, "--scheduler-file", card)
        for _ in range(workers):
            start("worker", "--scheduler-file", card, "--no-nanny", "--nthreads", 1)
        deadline = time.monotonic() + _START_SECONDS
        while not (card.exists() and card.read_text().endswith("}")):
            if time.monotonic() > deadline:
                sys.exit(f"the Dask scheduler did not start; see {log.name}")
            time.sleep(0.1)
        address = json.loads(card.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=_START_SECONDS)
        yield address
