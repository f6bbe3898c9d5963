"""Open the executor that the options ask for."""

import os

from rankhouse.flows.executors.local import LocalExecutor
from rankhouse.flows.executors.protocol import Executor
from rankhouse.flows.options import IngestOptions
from rankhouse.schemas.errors import RankhouseError

_MOST_DEFAULT_WORKERS = 16


def open_executor(options: IngestOptions) -> Executor:
    if not options.dask:
        return LocalExecutor(options.workers or _default_workers(options.memory_bytes))
    try:
        from rankhouse.flows.executors.dask import DaskExecutor
    except ModuleNotFoundError as error:
        raise RankhouseError(
            f"--dask needs the package {error.name}. Run: pip install 'rankhouse[dask]'"
        ) from error
    return DaskExecutor(options.dask, options.workers, options.roots)


def _default_workers(memory_bytes: int) -> int:
    """Return one for each core, as far as the machine's memory allows."""
    usable = getattr(os, "sched_getaffinity", None)
    cores = len(usable(0)) if usable else os.cpu_count() or 1
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return max(1, min(cores, memory // memory_bytes, _MOST_DEFAULT_WORKERS))
