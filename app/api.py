"""The Python interface."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rankhouse.flows.dispatch import dispatch
from rankhouse.flows.request import DEFAULT_MEMORY, PathName, Request
from rankhouse.flows.result import IngestResult
from rankhouse.warehouse.state import warehouse_folder

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def ingest(
    paths: PathName | Iterable[PathName],
    warehouse: PathName | None = None,
    *,
    job: str | None = None,
    job_depth: int | None = None,
    framework: str | None = None,
    cann_version: str | None = None,
    workers: int | None = None,
    memory: str | int = DEFAULT_MEMORY,
    rules: PathName | None = None,
    peak_tflops: float | None = None,
    queue_warning_share: float | None = None,
    queue_channel_share: float | None = None,
    dask: str | None = None,
    prefect: bool | None = None,
) -> IngestResult:
    """Load what is new or changed below `paths`. The options are those of `rankhouse ingest`.

    A capture that fails is reported in the result, and the others are published.
    `RankhouseError` means that nothing was changed. It runs as a Prefect flow if a Prefect API
    is configured; `prefect=True` or `False` decides otherwise.
    """
    request = Request.of(
        paths,
        warehouse,
        job=job,
        job_depth=job_depth,
        framework=framework,
        cann_version=cann_version,
        workers=workers,
        memory=memory,
        rules=rules,
        peak_tflops=peak_tflops,
        queue_warning_share=queue_warning_share,
        queue_channel_share=queue_channel_share,
    )
    return dispatch(request, dask=dask, prefect=prefect)


def connect(warehouse: PathName | None = None) -> "DuckDBPyConnection":
    """Open a warehouse read-only, as it is now. Connect again to see a later ingest."""
    from rankhouse.warehouse.catalog import open_catalog  # DuckDB is slow to import

    return open_catalog(warehouse_folder(warehouse))
