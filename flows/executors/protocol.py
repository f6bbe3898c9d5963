"""What an executor is, and the one way in which work is handed to it and tried again."""

import contextvars
import threading
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Protocol, TypeVar

from rankhouse.schemas.errors import DISK_FULL, RankhouseError
from rankhouse.sources.io.errors import is_transient

R = TypeVar("R", covariant=True)
RETRY_DELAYS_SECONDS = (1.0, 4.0)


class WorkError(RankhouseError):
    """A work item failed in a way that trying it again at once would not mend."""


class WorkerLostError(RankhouseError):
    """The process that ran a work item died."""


class ExecutorError(RankhouseError):
    """The executor can do no work at all, so the ingest ends and no capture is blamed."""


class Work(Protocol[R]):
    """A work item. It and its result are small and picklable, and doing it twice is harmless."""

    @property
    def label(self) -> str: ...

    @property
    def scratch(self) -> Path:
        """A folder that the worker must be able to see."""

    def perform(self) -> R: ...


class Executor(Protocol):
    slots: int  # how many work items it does at once
    most_threads: int  # that one work item can use when it is alone

    def call(self, work: Work[R]) -> R:
        """Do one item once, and return its result or raise its error. Any thread may call this."""

    def close(self) -> None:
        """End the work that is under way, and accept no more."""


def run_all(
    executor: Executor, items: Sequence[Work[R]], retried: list[str]
) -> Iterator[tuple[int, R | Exception]]:
    """Do the items in parallel. As each ends, yield its position with its result or its error.

    A transient I/O error or a lost worker is tried again, and noted in `retried`. A full disk or
    a lost executor would fail every item, so that is raised.
    """
    stopped = threading.Event()

    def attempt(work: Work[R]) -> R | Exception:
        delays = iter(RETRY_DELAYS_SECONDS)
        while True:
            try:
                return executor.call(work)
            except (OSError, RankhouseError) as error:
                if isinstance(error, ExecutorError) or getattr(error, "errno", None) in DISK_FULL:
                    raise
                may_succeed = is_transient(error) or isinstance(error, WorkerLostError)
                if not may_succeed or (delay := next(delays, None)) is None or stopped.wait(delay):
                    return error
                retried.append(f"{work.label} was tried again: {error}")

    with ThreadPoolExecutor(executor.slots) as threads:
        try:
            # Each thread gets the caller's context, which is how Prefect knows its flow run.
            positions = {
                threads.submit(contextvars.copy_context().run, attempt, work): position
                for position, work in enumerate(items)
            }
            for future in as_completed(positions):
                yield positions[future], future.result()
        except BaseException:
            stopped.set()
            threads.shutdown(wait=False, cancel_futures=True)
            executor.close()  # otherwise leaving the threads would wait for their work
            raise


def perform_in_worker(work: Work[R]) -> R:
    """Do an item in this process. Raise only OSError and RankhouseError, which always unpickle."""
    try:
        return work.perform()
    except (OSError, RankhouseError):
        raise
    except Exception as error:
        cause = str(error).strip().split("\n")[0]
        if isinstance(error, MemoryError) or "Out of Memory" in cause:
            raise WorkError(f"ran out of memory ({cause}). Give it more with --memory") from error
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise WorkError(
            f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}: {cause}"
        ) from error
