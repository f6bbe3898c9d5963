"""The changes to a warehouse that need no sources: rebuild, drop and gc."""

from pathlib import Path

from rankhouse.flows.pipeline import Progress, Update, job_problem_key, no_progress
from rankhouse.flows.pool import WorkerPool
from rankhouse.flows.request import Resources, SettingChanges
from rankhouse.flows.result import IngestResult
from rankhouse.schemas.errors import RankhouseError
from rankhouse.warehouse.garbage import Freed
from rankhouse.warehouse.writer import open_writer


def rebuild(
    root: Path, resources: Resources, changes: SettingChanges, progress: Progress = no_progress
) -> IngestResult:
    """Compute every derived table and the catalog again, from the base Parquet files."""
    with open_writer(root, "rebuild") as writer, WorkerPool(resources.worker_count) as pool:
        settings = changes.applied_to(writer.state.settings)
        return Update(writer, settings, resources, pool.run, progress).finish(redo_everything=True)


def drop(root: Path, job: str) -> int:
    """Forget a job, and say how many captures it had. Its files go after the grace period."""
    resources = Resources()
    with open_writer(root, "drop") as writer, WorkerPool(resources.worker_count) as pool:
        if job not in writer.jobs:
            known = ", ".join(sorted(writer.jobs)) or "none"
            raise RankhouseError(f"there is no job {job!r}. The jobs are: {known}")
        update = Update(writer, writer.state.settings, resources, pool.run)
        dropped = update.jobs.pop(job)
        update.problems.pop(job_problem_key(job), None)
        update.finish()
        return len(dropped.captures)


def collect_garbage(root: Path, grace_seconds: float) -> tuple[Freed, int]:
    """Give what was freed, and how many superseded files are still within the grace period."""
    with open_writer(root, "gc") as writer:
        if not writer.catalog_is_current():
            writer.publish(writer.jobs, writer.state.settings, writer.state.problems)
        return writer.collect_garbage(grace_seconds), len(writer.state.retired)
