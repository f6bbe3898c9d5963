"""Open the executor that the options ask for."""

from rankhouse.flows.executors.capacity import usable_cores, usable_memory_bytes
from rankhouse.flows.executors.local import LocalExecutor
from rankhouse.flows.executors.protocol import Executor
from rankhouse.flows.options import IngestOptions
from rankhouse.schemas.errors import RankhouseError

_MOST_DEFAULT_WORKERS = 16


def open_executor(options: IngestOptions) -> Executor:
    if not options.dask:
        return LocalExecutor(options.workers or default_workers(options.memory_bytes))
    try:
        from rankhouse.flows.executors.dask import DaskExecutor
    except ModuleNotFoundError as error:
        raise RankhouseError(
            f"--dask needs the package {error.name}. Run: pip install 'rankhouse[dask]'"
        ) from error
    return DaskExecutor(options.dask, options.workers, options.roots)


def default_workers(memory_bytes: int) -> int:
    """Return one for each usable core, as far as the usable memory allows."""
    fitting = usable_memory_bytes() // memory_bytes
    return max(1, min(usable_cores(), fitting, _MOST_DEFAULT_WORKERS))
