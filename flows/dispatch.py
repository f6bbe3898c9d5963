"""Choose who runs the pipeline."""

from dataclasses import replace

from rankhouse.flows.pipeline import Progress, no_progress, run_ingest
from rankhouse.flows.pool import WorkerPool
from rankhouse.flows.request import Request
from rankhouse.flows.result import IngestResult


def dispatch(request: Request, progress: Progress = no_progress) -> IngestResult:
    with WorkerPool(request.resources.worker_count) as pool:
        return replace(run_ingest(request, pool.run, progress), retried=tuple(pool.retried))
