"""Local worker processes that stay warm between steps.

The standard pool fails every task when one worker dies, and needs an importable `__main__`.
Here a death costs only that worker's step, and a script or a notebook can call ingest freely.
"""

import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from multiprocessing.connection import Connection
from typing import Any, Self

from rankhouse.flows.steps import RETRY_DELAYS_SECONDS, Step, WorkerLostError, deserves_retry
from rankhouse.schemas.errors import RankhouseError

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
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "rankhouse.flows.worker", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=os.environ | _ONE_THREAD | _REUSE_MEMORY,
            )
        self._channel = Connection(ours.detach())

    def call(self, step: Step) -> Any:
        try:
            self._channel.send(step)
            return self._channel.recv()
        except (EOFError, OSError) as error:
            status = self._process.wait()
            end = f"was killed by {signal.Signals(-status).name}" if status < 0 else "exited"
            raise WorkerLostError(
                f"its worker (pid {self._process.pid}) {end}. If the machine ran out of memory, "
                "lower --workers or --memory"
            ) from error

    def kill(self) -> None:
        self._process.kill()

    def reap(self) -> None:
        self._process.communicate()


class WorkerPool:
    """Starts up to `size` workers as steps need them. Any thread may call it."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._slots = threading.Semaphore(size)
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._idle: list[_Worker] = []
        self._all: list[_Worker] = []
        self.retried: list[str] = []  # what `run` tried again, and why

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            workers, self._all = self._all, []
        for worker in workers:
            worker.kill()
        for worker in workers:
            worker.reap()

    def call(self, step: Step) -> Any:
        """Run one step in a worker, and give its result or raise its error."""
        with self._slots:
            with self._lock:
                if self._closed.is_set():
                    raise RankhouseError(_STOPPED)
                if not self._idle:
                    self._all.append(_Worker())
                    self._idle.append(self._all[-1])
                worker = self._idle.pop()
            try:
                result = worker.call(step)
            except WorkerLostError as error:
                raise RankhouseError(_STOPPED) if self._closed.is_set() else error from None
            self._idle.append(worker)
        if isinstance(result, Exception):
            raise result
        return result

    def run(self, steps: Sequence[Step]) -> Iterator[tuple[Step, Any]]:
        """The `Runner` of a one-off command."""
        with ThreadPoolExecutor(self._size) as threads:
            futures = {threads.submit(self._call_with_retries, step): step for step in steps}
            try:
                for future in as_completed(futures):
                    yield futures[future], future.exception() or future.result()
            except BaseException:
                self.close()  # or leaving the threads would wait for every step
                raise

    def _call_with_retries(self, step: Step) -> Any:
        for delay in RETRY_DELAYS_SECONDS:
            try:
                return self.call(step)
            except (OSError, WorkerLostError) as error:
                if not deserves_retry(error) or self._closed.wait(delay):
                    raise
                self.retried.append(f"{step.label} was tried again: {error}")
        return self.call(step)
