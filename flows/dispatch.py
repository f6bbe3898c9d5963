"""Choose who runs the pipeline: Prefect or this process, on local workers or on Dask."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from rankhouse.flows.execution import Progress, no_progress
from rankhouse.flows.pipeline import run_ingest
from rankhouse.flows.pool import WorkerPool
from rankhouse.flows.prefect_settings import configured_api_url
from rankhouse.flows.request import Request
from rankhouse.flows.result import IngestResult
from rankhouse.schemas.errors import RankhouseError


def dispatch(
    request: Request,
    progress: Progress = no_progress,
    *,
    dask: str | None = None,
    prefect: bool | None = None,
) -> IngestResult:
    """Run an ingest. A flow shows its progress through Prefect, and does not call `progress`."""
    if prefect or (prefect is None and configured_api_url()):
        from rankhouse.flows.orchestration.flow import run_as_flow

        return run_as_flow(request, dask)
    with open_pool(request, dask) as (request, pool):
        return replace(run_ingest(request, pool.run, progress), retried=tuple(pool.retried))


@contextmanager
def open_pool(request: Request, dask: str | None) -> Iterator[tuple[Request, WorkerPool]]:
    """Give the workers, and the request with their number, by which its batches are sized."""
    if not dask:
        with WorkerPool(request.resources.worker_count) as pool:
            yield request, pool
        return
    try:
        from rankhouse.flows.orchestration.dask_pool import DaskPool
    except ModuleNotFoundError as error:
        raise RankhouseError(
            f"--dask needs the package {error.name}. Run: pip install 'rankhouse[dask]'"
        ) from error
    with DaskPool(dask, request) as cluster:
        yield replace(request, resources=replace(request.resources, workers=cluster.slots)), cluster
