"""Do the work on a Dask cluster.

Only the work item goes there, not its Prefect task. So the workers need no route to the Prefect
API, and a killed worker leaves no task run in the state Running.
"""

import os
import threading
import time
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker
from distributed.comm.addressing import resolve_address

from rankhouse.flows.executors.protocol import ExecutorError, R, Work, WorkError, perform_in_worker
from rankhouse.schemas.errors import RankhouseError

_CONNECT_SECONDS = 10
_FIRST_WORKER_SECONDS = 30
_NO_WORKERS_SECONDS = 300  # long enough for a batch system to replace them
_FETCH_SECONDS = 30  # without a limit, a fetch never returns if the client is closed meanwhile
_POLL_SECONDS = 1
_connect: Callable[..., Any] = Client  # which has no annotations


class DaskExecutor:
    def __init__(self, address: str, slots: int | None, sources: Sequence[Path]) -> None:
        self._address = address
        self._sources = [path.resolve() for path in sources]
        self._checking = threading.Lock()
        self._checked = False
        try:
            resolve_address(address)  # a client with a malformed one hangs when it is dropped
            self._client = _connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise self._error(f"cannot be reached ({error}). Check --dask") from error
        try:
            self._client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
        except TimeoutError as error:
            self._client.close()
            raise self._error(f"has no workers. Start one with: dask worker {address}") from error
        threads = self._client.nthreads().values()
        self.most_threads: int = min(threads, default=1)
        self.slots: int = slots or sum(threads) or 1

    def close(self) -> None:
        self._client.close()

    def call(self, work: Work[R]) -> R:
        """Do one item. If its worker dies, the scheduler itself gives the item to another."""
        try:
            self._check_workers(work.scratch)
            future = self._client.submit(perform_in_worker, work, pure=False)
            self._wait_for(future)
            if (failure := future.exception(timeout=_FETCH_SECONDS)) is None:
                result: R = future.result(timeout=_FETCH_SECONDS)
                return result
        except ExecutorError:
            raise
        except Exception as error:
            raise self._error(f"was lost ({error!r}). Nothing was changed") from error
        if isinstance(failure, KilledWorker):
            raise WorkError(
                "every Dask worker that tried it died. If they ran out of memory, lower --memory "
                "or their --nthreads"
            ) from failure
        if isinstance(failure, OSError | RankhouseError):  # all that work raises
            raise failure
        raise self._error(f"could not do its work: {failure!r}") from failure

    def _wait_for(self, future: Any) -> None:
        worker_seen_at = time.monotonic()
        while not future.done():
            try:
                future.exception(timeout=_POLL_SECONDS)
            except TimeoutError:
                if self._client.nthreads():
                    worker_seen_at = time.monotonic()
                elif time.monotonic() - worker_seen_at > _NO_WORKERS_SECONDS:
                    raise self._error("has lost all its workers. Nothing was changed") from None

    def _check_workers(self, scratch: Path) -> None:
        """Check the workers' version and paths once, so that no capture is blamed for those."""
        with self._checking:
            if self._checked:
                return
            ours = metadata.version("rankhouse")
            for worker, theirs in self._ask(metadata.version, "rankhouse"):
                if theirs != ours:
                    raise self._error(f"has a worker without rankhouse {ours}: {worker}")
            for path in (*self._sources, scratch):
                for worker, is_there in self._ask(os.path.exists, str(path)):
                    if is_there is not True:
                        raise self._error(
                            f"has a worker that cannot see {path}: {worker}. Every worker needs "
                            "the warehouse and the sources at the same paths"
                        )
            self._checked = True

    def _ask(self, question: Callable[[str], object], subject: str) -> list[tuple[str, object]]:
        """Call a function on every worker, and return each one's result or exception."""
        answers = self._client.run(question, subject, on_error="return").items()
        return [(worker, answer) for worker, answer in answers if not isinstance(answer, OSError)]

    def _error(self, fault: str) -> ExecutorError:
        return ExecutorError(f"the Dask cluster at {self._address} {fault}")
