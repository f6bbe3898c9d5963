"""Run steps on the workers of a Dask cluster.

Only the step goes there, not its Prefect task. So workers need no route to the Prefect API,
which `serve` keeps on loopback, and a killed worker leaves no task run Running.
"""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

from distributed import KilledWorker
from distributed.comm.addressing import resolve_address
from prefect_dask.client import PrefectDaskClient

from rankhouse.flows.pool import WorkerPool
from rankhouse.flows.request import Request
from rankhouse.flows.steps import RunnerError, Step, StepError, SummariseJob, run_step
from rankhouse.schemas.errors import RankhouseError

_CONNECT_SECONDS = 10
_FIRST_WORKER_SECONDS = 30
_NO_WORKERS_SECONDS = 300  # long enough for a batch system to replace them
_POLL_SECONDS = 1
_connect: Callable[..., Any] = PrefectDaskClient  # which has no annotations


class DaskPool(WorkerPool):
    def __init__(self, address: str, request: Request) -> None:
        self._address = address
        self._sources = [path.expanduser().resolve() for path in request.paths]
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
        self._threads_of_a_worker: int = min(threads, default=1)
        self.slots: int = request.resources.workers or sum(threads) or 1
        super().__init__(self.slots)

    def close(self) -> None:
        super().close()
        self._client.close()

    def call(self, step: Step) -> Any:
        """The scheduler itself gives the step of a dead worker to another."""
        if isinstance(step, SummariseJob):  # it was offered the threads of the whole cluster
            step = replace(step, threads=min(step.threads, self._threads_of_a_worker))
        try:
            self._check_workers(step.place.scratch)
            future = self._client.submit(run_step, step, pure=False)
            self._wait_for(future)
            if (failure := future.exception()) is None:
                return future.result()
        except RunnerError:
            raise
        except Exception as error:
            raise self._error(f"was lost ({error!r}). Nothing was changed") from error
        if isinstance(failure, KilledWorker):
            raise StepError(
                "every Dask worker that tried it died. If they ran out of memory, lower --memory "
                "or their --nthreads"
            ) from failure
        if isinstance(failure, OSError | RankhouseError):  # all that a step raises
            raise failure
        raise self._error(f"could not run a step: {failure!r}") from failure

    def _wait_for(self, future: Any) -> None:
        staffed_at = time.monotonic()
        while not future.done():
            try:
                future.exception(timeout=_POLL_SECONDS)
            except TimeoutError:
                if self._client.nthreads():
                    staffed_at = time.monotonic()
                elif time.monotonic() - staffed_at > _NO_WORKERS_SECONDS:
                    raise self._error("has lost all its workers. Nothing was changed") from None

    def _check_workers(self, scratch: Path) -> None:
        """A worker that is set up wrongly would otherwise get good captures marked as broken."""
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
        """Give each worker's answer or exception. One that has just died is left out."""
        answers = self._client.run(question, subject, on_error="return").items()
        return [(worker, answer) for worker, answer in answers if not isinstance(answer, OSError)]

    def _error(self, fault: str) -> RunnerError:
        return RunnerError(f"the Dask cluster at {self._address} {fault}")
