"""The changes to a warehouse that need no sources: rebuild, drop and gc."""

from pathlib import Path

from rankhouse.flows.execution import Execution, Progress, no_progress
from rankhouse.flows.pool import WorkerPool
from rankhouse.flows.request import Resources, SettingChanges
from rankhouse.flows.result import IngestResult
from rankhouse.flows.update import Update, job_problem_key
from rankhouse.schemas.errors import RankhouseError
from rankhouse.warehouse.garbage import Freed
from rankhouse.warehouse.writer import open_writer


def rebuild(
    root: Path, resources: Resources, changes: SettingChanges, progress: Progress = no_progress
) -> IngestResult:
    """Compute every derived table and the catalog again, from the base Parquet files."""
    with open_writer(root, "rebuild") as writer, WorkerPool(resources.worker_count) as pool:
        settings = changes.applied_to(writer.state.settings)
        update = Update(Execution(writer, settings, resources, pool.run, progress))
        return update.finish(redo_everything=True)


def drop(root: Path, job: str) -> int:
    """Forget a job, and say how many captures it had. Its files go after the grace period."""
    resources = Resources()
    with open_writer(root, "drop") as writer, WorkerPool(resources.worker_count) as pool:
        if job not in writer.jobs and job_problem_key(job) not in writer.state.problems:
            known = ", ".join(sorted(writer.jobs)) or "none"
            raise RankhouseError(f"there is no job {job!r}. The jobs are: {known}")
        update = Update(Execution(writer, writer.state.settings, resources, pool.run))
        dropped = update.jobs.pop(job, None)
        update.problems.pop(job_problem_key(job), None)
        update.finish()
        return len(dropped.captures) if dropped else 0


def collect_garbage(root: Path, grace_seconds: float) -> tuple[Freed, int]:
    """Give what was freed, and how many superseded files are still within the grace period."""
    with open_writer(root, "gc") as writer:
        if not writer.catalog_is_current():
            writer.publish(writer.jobs, writer.state.settings, writer.state.problems)
        return writer.collect_garbage(grace_seconds), len(writer.state.retired)
