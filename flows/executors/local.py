"""Local worker processes that are kept from one work item to the next.

Python's own pool fails every item when one worker dies, and needs an importable `__main__`. Here a
death costs only that worker's item, and any script or notebook can call ingest.
"""

import os
import signal
import socket
import subprocess
import sys
import threading
from multiprocessing.connection import Connection
from typing import Any

from rankhouse.flows.executors.protocol import ExecutorError, R, Work, WorkerLostError

# Parallelism comes from the processes; thread pools inside each would only compete.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
# glibc would hand each freed array back to the kernel, and fault the next one in page by page.
_REUSE_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(2**24),
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # one heap for NumPy and Arrow
}
_STOPPED = "the ingest was stopped"


class _Worker:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        command = [sys.executable, "-P", "-m", f"{__package__}.worker", str(theirs.fileno())]
        with theirs:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=os.environ | _ONE_THREAD | _REUSE_MEMORY,
            )
        self._channel = Connection(ours.detach())

    def call(self, work: Work[Any]) -> Any:
        try:
            self._channel.send(work)
            return self._channel.recv()
        except (EOFError, OSError) as error:
            status = self.process.wait()
            end = f"was killed by {signal.Signals(-status).name}" if status < 0 else "exited"
            raise WorkerLostError(
                f"its worker (pid {self.process.pid}) {end}. If the machine ran out of memory, "
                "lower --workers or --memory"
            ) from error


class LocalExecutor:
    """Starts up to `slots` workers, as the work needs them."""

    def __init__(self, slots: int) -> None:
        self.slots = self.most_threads = slots
        self._lock = threading.Lock()
        self._is_closed = False
        self._idle: list[_Worker] = []
        self._all: list[_Worker] = []

    def call(self, work: Work[R]) -> R:
        with self._lock:
            if self._is_closed:
                raise ExecutorError(_STOPPED)
            if not self._idle:
                self._all.append(_Worker())
                self._idle.append(self._all[-1])
            worker = self._idle.pop()
        try:
            result: R | Exception = worker.call(work)
        except WorkerLostError as error:
            raise ExecutorError(_STOPPED) if self._is_closed else error from None
        self._idle.append(worker)
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            workers, self._all = self._all, []
        for worker in workers:
            worker.process.kill()
        for worker in workers:
            worker.process.communicate()
